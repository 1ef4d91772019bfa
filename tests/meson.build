cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

# The folders below fill this in.
isa_tests = {} # name: a program whose main calls run_on_every_isa

subdir('support')
subdir('golden')
subdir('kernels')
subdir('dispatch')
subdir('sampler')
subdir('bounds')
subdir('decode')
subdir('tools')
subdir('bench')
subdir('fuzz')
subdir('engines/llama')

foreach name, program : isa_tests
  foreach isa : ['scalar', 'avx2', 'avx512', 'neon', 'simd128']
    test(name + '-' + isa, program, args: isa, suite: isa, timeout: 600)
  endforeach
endforeach
