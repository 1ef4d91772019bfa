#include "kernels/head.h"

#if defined(TOKPICK_HEAD) && defined(TP_BUILDS_AVX2)
#include "kernels/simd/avx2.h"

#define SIMD_KERNELS tp_head_kernels_avx2
#include "kernels/generic/head.h"
#endif
