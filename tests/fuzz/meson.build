# libFuzzer targets. They exist in a build whose every file is instrumented:
#   CC=clang CFLAGS=-fsanitize=fuzzer-no-link meson setup build-fuzz \
#     -Db_sanitize=address,undefined -Db_lundef=false
if '-fsanitize=fuzzer-no-link' not in get_option('c_args')
  subdir_done()
endif

foreach name, target : fuzz_targets
  fuzzer = executable('fuzz-' + name, target['sources'],
    dependencies: target['dependencies'],
    include_directories: support_include,
    c_args: '-fno-sanitize-recover=all',
    link_args: '-fsanitize=fuzzer',
  )
  test('fuzz-' + name, fuzzer,
    args: ['-seed=1', '-runs=@0@'.format(target.get('runs', 20000))] + target.get('args', []),
    env: {'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1'},
    suite: 'fuzz',
    timeout: 600,
  )
endforeach
