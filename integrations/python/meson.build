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

# The whole package. install_subdir would also take the caches that running it leaves behind.
list_sources = '''
import os, pathlib
os.chdir(os.path.join(os.environ["MESON_SOURCE_ROOT"], os.environ["MESON_SUBDIR"]))
print(*sorted(p.as_posix() for p in pathlib.Path("tokpick").rglob("*") if p.suffix in (".py", ".pyi", ".typed")))
'''
python.install_sources(
  run_command(python, '-c', list_sources, check: true).stdout().split(),
  preserve_path: true,
)
