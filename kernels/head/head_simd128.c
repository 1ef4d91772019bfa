#include "kernels/head.h"

#if defined(TOKPICK_HEAD) && defined(__wasm_simd128__)
#include "kernels/simd/simd128.h"

#define SIMD_KERNELS tp_head_kernels_simd128
#include "kernels/generic/head.h"
#endif
