#include "kernels/head.h"

#if defined(TOKPICK_HEAD) && defined(TP_BUILDS_SCALAR)
#include "kernels/simd/scalar.h"

#define SIMD_KERNELS tp_head_kernels_scalar
#include "kernels/generic/head.h"
#endif
