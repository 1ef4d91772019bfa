/* The kernels of a head, written once. Each instruction set includes this anew, as it does all.h.
 */
#include "kernels/generic/vectors.h"

/* The tokens of a tile, which is also the bytes of a vector. */
#define SIMD_TILE (4 * SIMD_LANES)

#include "kernels/generic/head_build.h"
#include "kernels/generic/head_product.h"
#include "kernels/generic/head_scan.h"

/* The including file names this function. */
const tp_head_kernels *SIMD_KERNELS(void) {
    static const tp_head_kernels table = {bound_block, multiply_rows,    centre_row, transform,
                                          sum_squares, remove_direction, code_slice, code_column};
    return &table;
}
