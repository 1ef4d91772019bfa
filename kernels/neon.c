#include "kernels/kernels.h"

#if defined(TP_AARCH64)
#include "kernels/simd/neon.h"

#include "kernels/generic/all.h"

const tp_kernels *tp_kernels_neon(void) {
    static const tp_kernels table = SIMD_KERNEL_TABLE;
    return &table;
}
#endif
