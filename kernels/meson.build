library_sources += files('avx2.c', 'avx512.c', 'edits.c', 'neon.c', 'scalar.c', 'simd128.c')
