project('tokpick', 'c',
  version: '3.0.0',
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
library_args += get_option('head') ? ['-DTOKPICK_HEAD'] : []

if get_option('debug') or get_option('b_sanitize') != 'none'
  library_args += '-DTP_CHECKS'
endif

library_sources = []
subdir('kernels')
subdir('dispatch')
subdir('sampler')
subdir('decode')

if get_option('amalgamate')
  library_sources = custom_target(
    output: ['tokpick.c', 'tokpick.h'],
    depfile: 'tokpick.d',
    command: [find_program('tools/amalgamate.py'), '--depfile', '@DEPFILE@', '@OUTDIR@'],
  )
  # The tests call some internal functions, which the two files would make static.
  library_args += '-DTP_INTERNAL='
endif

library_settings = {
  'sources': library_sources,
  'gnu_symbol_visibility': 'hidden',
  'include_directories': private_include,
  'dependencies': [libm, sleef],
}
if meson.is_subproject() or get_option('python')
  # The library becomes part of its host. Only Python's module exports it, to the llama.cpp head.
  exports = get_option('python') ? ['-DTOKPICK_BUILD_SHARED'] : []
  libtokpick = static_library('tokpick', c_args: library_args + exports, kwargs: library_settings)
else
  libraries = both_libraries('tokpick',
    c_args: [library_args, '-DTOKPICK_BUILD_SHARED'],
    version: meson.project_version(),
    install: true,
    kwargs: library_settings,
  )
  libtokpick = libraries.get_static_lib()
  install_headers('include/tokpick.h')
  import('pkgconfig').generate(libraries,
    description: 'SIMD kernels that turn a row of logits into a token',
  )
endif

tokpick_dep = declare_dependency(link_with: libtokpick, include_directories: public_include)
meson.override_dependency('tokpick', tokpick_dep)
# For tests and benchmarks that reach below the public header.
tokpick_private_dep = declare_dependency(
  link_with: libtokpick,
  include_directories: private_include,
  compile_args: library_args,
  dependencies: [libm, sleef],
)

if get_option('python')
  subdir('integrations/python')
elif not meson.is_subproject()
  subdir('tools')
  subdir('integrations/llama')
  subdir('examples')
  subdir('examples/llama')
  subdir('bench')
  subdir('tests')
  add_test_setup('quick', exclude_suites: 'models', is_default: true)
  add_test_setup('all')
endif
