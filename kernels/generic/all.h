/* Every kernel, written once over the primitives that the including file has chosen.
 *
 * These headers have no guards: each instruction set includes them anew. Every name that they
 * define is a macro, a typedef, or a function marked SIMD_INLINE or SIMD_KERNEL, so that the
 * amalgamator can find it and add the instruction set's suffix. */
#include "kernels/generic/vectors.h"

#include "kernels/generic/blocks.h"
#include "kernels/generic/weights.h"

#include "kernels/generic/compact.h"
#include "kernels/generic/hopes.h"
#include "kernels/generic/mass.h"
#include "kernels/generic/precise.h"
#include "kernels/generic/scan.h"
#include "kernels/generic/search.h"
#include "kernels/generic/select.h"
#include "kernels/generic/softmax.h"

/* In the order of tp_kernels. */
#define SIMD_KERNEL_TABLE                                                                          \
    {                                                                                              \
        scan_row, read_block, find_largest, find_at_least, find_tie, sift_values, gather_tokens,   \
            keep_window, select_line, span_of_keys, sum_mass, sum_surprise, estimate_mass,         \
            sum_moments, write_probabilities, write_softmax, write_log_softmax,                    \
            SIMD_PRECISE_KERNEL, block_hopes, token_hopes                                          \
    }
