executable('minimal', 'minimal.c', dependencies: tokpick_dep)
shared_module('sampler', 'engine/sampler.c', include_directories: '../bench', dependencies: libm)
if get_option('head')
  executable('head', 'head.c', dependencies: tokpick_dep)
endif
