#include "kernels/kernels.h"

#include "kernels/simd/scalar.h"

#define SIMD_KERNELS tp_kernels_scalar
#include "kernels/generic/all.h"
