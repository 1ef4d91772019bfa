/* Stands in for Microsoft's C headers, which are not free to copy: only what tokpick may use. */
#pragma once

#include <stddef.h>

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_inf()
#define isfinite __builtin_isfinite
#define isinf __builtin_isinf
#define isnan __builtin_isnan
#define signbit __builtin_signbit
#define FE_DFL_ENV (&_Fenv1)

/* The macros of windows.h and rpcndr.h that take everyday words. */
#define near
#define far
#define small char
#define hyper __int64
#define interface struct
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))

#if defined(__cplusplus)
extern "C" {
#endif

typedef int jmp_buf[16];
typedef struct fenv_t {
    unsigned long control, status;
} fenv_t;
extern const fenv_t _Fenv1;
int fegetenv(fenv_t *), fesetenv(const fenv_t *);

/* The functions whose results are exact, and those that no token may depend on. */
double ceil(double), floor(double), trunc(double), fabs(double), sqrt(double);
double copysign(double, double), fmax(double, double), fmin(double, double);
double frexp(double, int *), ldexp(double, int), nextafter(double, double);
float ceilf(float), floorf(float), fabsf(float), sqrtf(float);
float copysignf(float, float), fmaxf(float, float), fminf(float, float);
float ldexpf(float, int), nextafterf(float, float);
double exp(double), exp2(double), log(double), log2(double), log1p(double), pow(double, double);

void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), free(void *);
void *_aligned_malloc(size_t, size_t), _aligned_free(void *);
void qsort(void *, size_t, size_t, int (*)(const void *, const void *));
void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t);
void *memset(void *, int, size_t), *memchr(const void *, int, size_t);
int memcmp(const void *, const void *, size_t), strcmp(const char *, const char *);
size_t strlen(const char *);

#if defined(__cplusplus)
}
#endif
