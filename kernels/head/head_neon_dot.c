#include "kernels/head.h"

#if defined(TOKPICK_HEAD) && defined(TP_NEON_DOT)
#define SIMD_BYTE_DOT 1
#include "kernels/simd/neon.h"

#define SIMD_KERNELS tp_head_kernels_neon_dot
#include "kernels/generic/head.h"
#endif
