support_include = include_directories('.')

# These take the public header but no library, so that a test can link any build of it.
harness_dep = declare_dependency(
  link_with: static_library('harness', 'harness.c', 'guard.c',
    include_directories: public_include,
    dependencies: cmocka,
  ),
  include_directories: support_include,
  dependencies: [cmocka, libm],
)

# A test that needs this is left out where the linker cannot wrap a symbol.
wrap_flags = ['-Wl,--wrap=malloc', '-Wl,--wrap=calloc', '-Wl,--wrap=free']
allocations_dep = disabler()
if cc.has_link_argument('-Wl,--wrap=absent')
  allocations_dep = declare_dependency(sources: files('allocations.c'), link_args: wrap_flags)
endif

# Unfused, so that every build invents the same scenarios. A fuzzer need not explore this code.
reference_dep = declare_dependency(
  link_with: static_library('reference',
    'reference_edits.c',
    'reference_filters.c',
    'reference_noise.c',
    'scenario.c',
    'scenario_check.c',
    c_args: cc.get_supported_arguments('-ffp-contract=off', '-fno-sanitize=fuzzer-no-link'),
    include_directories: public_include,
    dependencies: rows_dep,
  ),
  include_directories: support_include,
  dependencies: rows_dep,
)
test_deps = [harness_dep, reference_dep, tokpick_private_dep]
