if not llama_dep.found()
  subdir_done()
endif

llama_example_dep = declare_dependency(
  link_with: static_library('llama-example', 'model.c', 'stock_chain.c',
    dependencies: [tokpick_dep, llama_dep],
  ),
  include_directories: '.',
  dependencies: tokpick_llama_dep,
)
tokpick_generate = executable('tokpick-generate', 'generate.c', 'speed.c',
  dependencies: [llama_example_dep, sampling_flags_dep],
)
