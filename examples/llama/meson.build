if llama_dep.found() and get_option('head')
  llama_example = executable('generate', 'generate.c', dependencies: tokpick_llama_dep)
endif
