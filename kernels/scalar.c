#include "kernels/kernels.h"

#if defined(TP_BUILDS_SCALAR)
#include "kernels/simd/scalar.h"

#define SIMD_KERNELS tp_kernels_scalar
#include "kernels/generic/all.h"
#endif
