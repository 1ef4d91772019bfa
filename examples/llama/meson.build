if not llama_dep.found()
  subdir_done()
endif

# Newer releases deprecate llama_decode for calls that b9222 lacks.
any_release = cc.get_supported_arguments('-Wno-deprecated-declarations')

llama_example_dep = declare_dependency(
  link_with: static_library('llama-example', 'model.c', 'stock_chain.c',
    c_args: any_release,
    dependencies: [tokpick_dep, llama_dep],
  ),
  compile_args: any_release,
  include_directories: '.',
  dependencies: tokpick_llama_dep,
)
tokpick_generate = executable('tokpick-generate', 'generate.c', 'speed.c',
  dependencies: [llama_example_dep, sampling_flags_dep],
)
