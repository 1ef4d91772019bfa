# These take the public header but no library, so that a test can link any build of it.
harness_dep = declare_dependency(
  link_with: static_library('harness', 'harness.c', 'scratch.c',
    include_directories: public_include,
    dependencies: cmocka,
  ),
  include_directories: '.',
  dependencies: [cmocka, libm],
)

# Unfused, so that every build invents the same scenarios. A fuzzer need not explore this code.
reference_dep = declare_dependency(
  link_with: static_library('reference',
    'reference_edits.c',
    'reference_filters.c',
    'reference_noise.c',
    'scenario.c',
    'scenario_check.c',
    '../bounds/oracle.c',
    '../golden/vectors.c',
    c_args: cc.get_supported_arguments('-ffp-contract=off', '-fno-sanitize=fuzzer-no-link'),
    include_directories: public_include,
    dependencies: [rows_dep, cmocka],
  ),
  include_directories: '.',
  dependencies: rows_dep,
)
test_deps = [reference_dep, harness_dep, tokpick_private_dep]
