#include "kernels/kernels.h"

#if defined(TP_X86_64)
#include "kernels/simd/avx512.h"

#include "kernels/generic/all.h"

const tp_kernels *tp_kernels_avx512(void) {
    static const tp_kernels table = SIMD_KERNEL_TABLE;
    return &table;
}
#endif
