#include "kernels/head.h"

#if defined(TOKPICK_HEAD) && defined(TP_BUILDS_AVX512)
#define SIMD_BYTE_DOT 1
#include "kernels/simd/avx512.h"

#define SIMD_KERNELS tp_head_kernels_avx512_vnni
#include "kernels/generic/head.h"
#endif
