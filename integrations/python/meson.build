add_languages('cpp', native: false)
python = import('python').find_installation(pure: false)

python.extension_module('_native',
  'native/decoding.cpp',
  'native/module.cpp',
  'native/params.cpp',
  'native/steps.cpp',
  dependencies: [tokpick_dep, dependency('pybind11')],
  subdir: 'tokpick',
  install: true,
)
python.install_sources(
  'tokpick/__init__.py',
  'tokpick/_arrays.py',
  'tokpick/_decoding.py',
  'tokpick/_kernels.py',
  'tokpick/_native.pyi',
  'tokpick/_params.py',
  'tokpick/_sampler.py',
  'tokpick/_steps.py',
  'tokpick/_transformers.py',
  'tokpick/py.typed',
  subdir: 'tokpick',
)
