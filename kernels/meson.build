foreach isa : ['avx2', 'avx512', 'neon', 'scalar', 'simd128']
  library_sources += files(isa + '.c', 'head/head_' + isa + '.c')
endforeach
library_sources += files('edits.c')
