# libFuzzer targets. They exist in a build whose every file is instrumented:
#   CC=clang CFLAGS=-fsanitize=fuzzer-no-link meson setup build-fuzz \
#     -Db_sanitize=address,undefined -Db_lundef=false
if '-fsanitize=fuzzer-no-link' not in get_option('c_args')
  subdir_done()
endif

dictionary = '-dict=' + meson.current_source_dir() / 'words.dict'
fuzzers = {
  'step': ['step.c', [], ['-runs=20000', '-max_len=128', '-len_control=0', '-entropic=0']],
  'stopper': ['stopper.c', [], ['-runs=100000', '-max_len=256']],
  'saved-sampler': ['saved_sampler.c', [], ['-runs=50000', '-max_len=30']],
  'saved-decoders': ['saved_decoders.c', [], ['-runs=20000', '-max_len=32']],
  'text': ['reader.c', [], ['-runs=200000', '-max_len=256', dictionary]],
  'npy': ['reader.c', ['-DFUZZ_NPY'], ['-runs=200000', '-max_len=256', dictionary]],
}
foreach name, target : fuzzers
  fuzzer = executable('fuzz-' + name, target[0],
    dependencies: [reference_dep, tokpick_dep],
    c_args: target[1],
    link_args: '-fsanitize=fuzzer',
  )
  test('fuzz-' + name, fuzzer, args: ['-seed=1', target[2]], suite: 'fuzz', timeout: 600)
endforeach
