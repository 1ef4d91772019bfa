add_languages('cpp', native: false)
python = import('python').find_installation(pure: false)

python.extension_module('_native',
  'native/batch.cpp',
  'native/head.cpp',
  'native/module.cpp',
  'native/objects.cpp',
  'native/steps.cpp',
  dependencies: [tokpick_dep, dependency('pybind11'), dependency('threads')],
  # pybind11's headers take most of each file's time.
  override_options: ['unity=on'],
  subdir: 'tokpick',
  install: true,
)

# The whole package, without the caches that running it leaves behind.
install_subdir('tokpick',
  install_dir: python.get_install_dir(),
  exclude_directories: [
    '__pycache__', 'llama_cpp/__pycache__', 'transformers/__pycache__', 'vllm/__pycache__',
  ],
)
