project('tokpick', 'c',
  version: '1.0.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: ['c_std=c11', 'cpp_std=c++17', 'buildtype=release', 'warning_level=2'],
)

cc = meson.get_compiler('c')
libm = cc.find_library('m', required: false)
sleef = dependency('sleef', required: get_option('sleef'))
peers_prefix = get_option('peers')

public_include = include_directories('include')
private_include = include_directories('.', 'include')
library_args = sleef.found() ? ['-DTOKPICK_SLEEF'] : []

library_sources = []
subdir('kernels')
subdir('dispatch')
subdir('sampler')
subdir('decode')

libtokpick = static_library('tokpick', library_sources,
  c_args: library_args,
  gnu_symbol_visibility: 'hidden',
  include_directories: private_include,
  dependencies: [libm, sleef],
)
tokpick_dep = declare_dependency(link_with: libtokpick, include_directories: public_include)
# For tests and benchmarks that reach below the public header.
tokpick_private_dep = declare_dependency(
  link_with: libtokpick,
  include_directories: private_include,
  compile_args: library_args,
  dependencies: [libm, sleef],
)

fs = import('fs')
if get_option('python')
  subdir('integrations/python')
elif not meson.is_subproject()
  subdir('tools')
  if fs.exists('integrations/llama/meson.build')
    subdir('integrations/llama')
  endif
  subdir('examples')
  if fs.exists('examples/llama/meson.build')
    subdir('examples/llama')
  endif
  subdir('bench')
  subdir('tests')
endif
