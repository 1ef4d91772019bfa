#include "kernels/kernels.h"

#if defined(TP_AARCH64)
#include "kernels/simd/neon.h"

#define SIMD_KERNELS tp_kernels_neon
#include "kernels/generic/all.h"
#endif
