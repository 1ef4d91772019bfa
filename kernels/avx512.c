#include "kernels/kernels.h"

#if defined(TP_X86_64)
#include "kernels/simd/avx512.h"

#define SIMD_KERNELS tp_kernels_avx512
#include "kernels/generic/all.h"
#endif
