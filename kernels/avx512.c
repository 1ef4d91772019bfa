#include "kernels/kernels.h"

#if defined(TP_BUILDS_AVX512)
#include "kernels/simd/avx512.h"

#define SIMD_KERNELS tp_kernels_avx512
#include "kernels/generic/all.h"
#endif
