vectors = meson.current_source_dir() / 'vectors.txt'
vectors_dep = declare_dependency(
  link_with: static_library('vectors', 'vectors.c',
    include_directories: public_include,
    dependencies: rows_dep,
  ),
  include_directories: '.',
  compile_args: '-DGOLDEN_VECTORS="@0@"'.format(vectors),
  dependencies: rows_dep,
)
isa_tests += {
  'golden': executable('test_golden', 'test_golden.c', dependencies: [test_deps, vectors_dep]),
}

test('golden-vectors', executable('check_golden', 'check.c', dependencies: [vectors_dep, tokpick_dep]),
  args: vectors,
)
