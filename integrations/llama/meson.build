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
  compile_args: '-isystem' + peers_prefix / 'include',
  link_args: '-Wl,-rpath,' + peers_prefix / 'lib',
)

tokpick_llama_dep = declare_dependency(
  link_with: static_library('tokpick-llama', 'tokpick_llama.c', 'tokpick_llama_breakers.c',
    dependencies: [tokpick_dep, llama_dep],
  ),
  include_directories: '.',
  dependencies: [tokpick_dep, llama_dep],
)
