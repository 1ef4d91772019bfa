llama_dep = dependency('', required: false)
if peers_prefix == '' or not import('fs').exists(peers_prefix / 'include/llama.h')
  subdir_done()
endif

llama_libraries = []
foreach name : ['llama', 'ggml', 'ggml-base']
  llama_libraries += cc.find_library(name, dirs: peers_prefix / 'lib')
endforeach
llama_dep = declare_dependency(
  dependencies: llama_libraries,
  # Newer releases deprecate llama_decode for calls that b9222 lacks.
  compile_args: ['-isystem' + peers_prefix / 'include', '-Wno-deprecated-declarations'],
  link_args: '-Wl,-rpath,' + peers_prefix / 'lib',
)

adapter_sources = files('tokpick_llama.c', 'tokpick_llama_breakers.c')
if get_option('head')
  add_languages('cpp', native: false)
  foreach name : ['head', 'projection', 'sketch', 'threads', 'weights']
    adapter_sources += files('head' / name + '.cpp')
  endforeach
endif

tokpick_llama_dep = declare_dependency(
  link_with: static_library('tokpick-llama', adapter_sources,
    dependencies: [tokpick_dep, llama_dep, dependency('threads')],
  ),
  include_directories: '.',
  dependencies: [tokpick_dep, llama_dep],
)
