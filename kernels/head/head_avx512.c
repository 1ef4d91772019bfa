#include "kernels/head.h"

#if defined(TOKPICK_HEAD) && defined(TP_BUILDS_AVX512)
#include "kernels/simd/avx512.h"

#define SIMD_KERNELS tp_head_kernels_avx512
#include "kernels/generic/head.h"
#endif
