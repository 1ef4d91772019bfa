#include "kernels/kernels.h"

#if defined(TP_BUILDS_AVX2)
#include "kernels/simd/avx2.h"

#define SIMD_KERNELS tp_kernels_avx2
#include "kernels/generic/all.h"
#endif
