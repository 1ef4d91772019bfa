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
  link_args: cc.get_supported_link_arguments('-Wl,-Bsymbolic'),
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

# What tokpick.llama_cpp.compile_head compiles, against the calls that the module exports.
adapter = python.get_install_dir() / 'tokpick/llama_cpp/adapter'
install_subdir('../llama/head', install_dir: adapter)
install_data('../llama/tokpick_llama_head.h', '../llama/tokpick_llama_source.h',
  '../../include/tokpick.h', install_dir: adapter)
