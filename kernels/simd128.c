#include "kernels/kernels.h"

#if defined(__wasm_simd128__)
#include "kernels/simd/simd128.h"

#define SIMD_KERNELS tp_kernels_simd128
#include "kernels/generic/all.h"
#endif
