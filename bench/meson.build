bench = disabler()
if not add_languages('cpp', native: false, required: get_option('bench'))
  subdir_done()
endif
google_benchmark = dependency('benchmark', required: get_option('bench'))
if not google_benchmark.found()
  subdir_done()
endif

bench_sources = files(
  '../examples/engine/sampler.c',
  'src/cases.c',
  'src/glance.c',
  'src/google_benchmark.cpp',
  'src/head.c',
  'src/main.c',
  'src/measure.c',
  'src/read.c',
  'src/rows.c',
  'src/support.c',
  'src/table.c',
  'src/tasks/batch.c',
  'src/tasks/decode.c',
  'src/tasks/history.c',
  'src/tasks/row.c',
  'src/tasks/sequence.c',
  'src/tasks/tasks.c',
  'src/user/library.c',
  'src/user/reference.c',
  'src/user/tally.c',
  'src/user/verify.c',
  'src/peers/peers.c',
  'src/peers/sort.c',
  'src/peers/plain.c',
  'src/peers/selection.cpp',
)
bench_deps = [tokpick_dep, rows_dep, flags_dep, google_benchmark]
bench_deps += [dependency('threads'), dependency('dl')]
bench_args = [library_args, '-DBENCH_COMPILER="@0@ @1@"'.format(cc.get_id(), cc.version())]
# From 1.8 a time needs its unit, which earlier versions refuse.
seconds_suffix = google_benchmark.version().version_compare('>=1.8') ? 's' : ''
bench_args += '-DBENCH_SECONDS_SUFFIX="@0@"'.format(seconds_suffix)
bench_rpath = ''

if cc.has_header_symbol('malloc.h', 'mallinfo2')
  bench_args += '-DBENCH_MALLINFO'
endif

if sleef.found()
  bench_sources += files('src/peers/sleef.c')
  bench_deps += sleef
  bench_args += '-DBENCH_SLEEF_VERSION="@0@"'.format(sleef.version())
endif

if peers_prefix != ''
  foreach name : ['llama.c', 'vllm.c', 'onnxruntime.c', 'onednn.cpp', 'highway.cpp']
    bench_sources += files('src/peers' / name)
  endforeach
  bench_args += ['-DBENCH_PEERS="@0@"'.format(peers_prefix), '-isystem' + peers_prefix / 'include']
  bench_rpath = peers_prefix / 'lib'
  # The peers' own libstdc++ is newer than the system's.
  foreach name : ['dnnl', 'omp', 'hwy', 'hwy_contrib', 'stdc++']
    bench_deps += cc.find_library(name, dirs: bench_rpath)
  endforeach
endif

numpy_prefix = peers_prefix / 'numpy'
if peers_prefix != '' and import('fs').exists(numpy_prefix / 'bin/python')
  bench_sources += files('src/peers/numpy.c')
  bench_args += [
    '-DBENCH_NUMPY="@0@"'.format(numpy_prefix),
    '-isystem' + numpy_prefix / 'include/python3.12',
    '-isystem' + numpy_prefix / 'lib/python3.12/site-packages/numpy/_core/include',
  ]
  bench_rpath += ':' + numpy_prefix / 'lib'
  bench_deps += cc.find_library('python3.12', dirs: numpy_prefix / 'lib')
endif

install_headers('tokpick_engine.h')
bench = executable('tokpick-bench', bench_sources,
  include_directories: 'src',
  c_args: bench_args,
  cpp_args: bench_args,
  dependencies: bench_deps,
  build_rpath: bench_rpath,
  install_rpath: bench_rpath,
  install: true,
)
