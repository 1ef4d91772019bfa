/* Every kernel, written once over the primitives that the including file has chosen.
 *
 * These headers have no guards: each instruction set includes them anew. Every name that they
 * define is a macro, a typedef, or a function marked SIMD_INLINE or SIMD_KERNEL, so that the
 * amalgamator can find it and add the instruction set's suffix. */
#include "kernels/generic/vectors.h"

#include "kernels/generic/blocks.h"
#include "kernels/generic/weights.h"

#include "kernels/generic/compress.h"
#include "kernels/generic/mass.h"
#include "kernels/generic/precise.h"
#include "kernels/generic/scan.h"
#include "kernels/generic/score_bounds.h"
#include "kernels/generic/search.h"
#include "kernels/generic/select.h"
#include "kernels/generic/softmax.h"

#if defined(TOKPICK_HEAD)
#include "kernels/generic/head_build.h"
#include "kernels/generic/head_product.h"
#include "kernels/generic/head_scan.h"
#endif

TP_DECLARE_HOT_CODE(SIMD_KERNELS)

/* The including file names this function. The table is in the order of tp_kernels. */
const tp_kernels *SIMD_KERNELS(void) {
    /* clang-format off */
    static const tp_kernels table = {
        TP_HOT_CODE(SIMD_KERNELS),
        scan_row, read_block,
        find_argmax, find_at_least, find_tie,
        compress_values, compress_view, compress_range, count_reaching,
        select_threshold, range_of_keys,
        sum_mass, sum_surprisal, sum_fast_mass, sum_fast_surprisal, approximate_mass, sum_moments,
        write_probabilities, write_softmax, write_log_softmax, SIMD_PRECISE_KERNEL,
        bound_block_scores, bound_token_scores,
#if defined(TOKPICK_HEAD)
        {bound_block, multiply_rows,
         centre_row, transform, sum_squares, remove_direction, code_slice, code_column}
#endif
    };
    /* clang-format on */
    return &table;
}
