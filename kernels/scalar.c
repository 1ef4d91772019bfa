#include "kernels/kernels.h"

#include "kernels/simd/scalar.h"

#include "kernels/generic/all.h"

const tp_kernels *tp_kernels_scalar(void) {
    static const tp_kernels table = SIMD_KERNEL_TABLE;
    return &table;
}
