cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif
subdir('support')

# The library's tests: for each folder, the NAME of each test_NAME.c.
library_tests = {
  'kernels': ['kernels'],
  'dispatch': ['machines'],
  'sampler': [
    'batch', 'cases', 'defaults', 'draw', 'errors', 'grammar', 'outputs', 'properties', 'sampler',
    'saved', 'sequences', 'structs', 'text_noise',
  ],
  'bounds': ['masses', 'score', 'selection', 'verdicts'],
  'decode': ['beam_cases', 'beams', 'choice', 'saved_formats', 'speculation', 'stopper'],
  'golden': ['golden'],
}
sources = {}
if get_option('head')
  sources = {'sketch': files('bounds/test_sketch.c')}
  library_tests += {'head': ['head', 'head_batches', 'head_building', 'head_policy']}
endif
foreach folder, names : library_tests
  foreach name : names
    sources += {name: files(folder / 'test_' + name + '.c')}
  endforeach
endforeach

# Link-time optimisation compiles the library again for each program, so there they share one.
if get_option('b_lto')
  every_source = []
  foreach name, source : sources
    every_source += source
  endforeach
  sources = {'library': every_source}
endif

programs = {}
foreach name, source : sources
  programs += {name: executable('test_' + name, source, 'support/main.c', dependencies: test_deps)}
endforeach
if cc.has_header('pthread.h')
  programs += {
    'threads': executable('test_threads', 'dispatch/test_threads.c',
      dependencies: [test_deps, dependency('threads')],
    ),
  }
endif
wrap_flags = ['-Wl,--wrap=malloc', '-Wl,--wrap=calloc', '-Wl,--wrap=free']
if cc.has_link_argument('-Wl,--wrap=absent')
  programs += {
    'memory': executable('test_memory', 'sampler/test_memory.c', 'support/main.c',
      dependencies: test_deps,
      link_args: wrap_flags,
    ),
  }
endif

simd_isas = {'x86_64': ['avx2', 'avx512'], 'aarch64': ['neon'], 'wasm32': ['simd128']}
isas = ['scalar'] + simd_isas.get(host_machine.cpu_family(), [])
foreach name, program : programs
  # An emulator may leave these out: they repeat, many times, calls that other programs make too.
  suites = name in ['draw', 'verdicts'] ? ['library', 'long'] : ['library']
  foreach isa : isas
    test(name + '-' + isa, program, args: isa, suite: [suites, isa], timeout: 600)
  endforeach
endforeach

test('golden-vectors',
  executable('check_golden', 'golden/check.c', 'golden/vectors.c',
    dependencies: [rows_dep, tokpick_dep],
  ),
  args: files('golden/vectors.txt'),
)
test('cli', find_program('tools/test_cli.py'), args: cli, suite: 'tools', timeout: 300)

subdir('bench')
subdir('fuzz')
subdir('engines/llama')
