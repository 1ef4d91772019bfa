#include "kernels/head.h"

#if defined(TOKPICK_HEAD) && defined(TP_AARCH64)
#include "kernels/simd/neon.h"

#define SIMD_KERNELS tp_head_kernels_neon
#include "kernels/generic/head.h"
#endif
