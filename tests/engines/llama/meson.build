if not llama_dep.found()
  subdir_done()
endif

corpus_dep = declare_dependency(
  sources: 'corpus.c',
  include_directories: '../../../bench/src/peers',
  dependencies: [harness_dep, tokpick_llama_dep],
)
foreach name : ['adapter', 'breakers', 'kept_sets'] + (get_option('head') ? ['head'] : [])
  program = executable('test_llama_' + name, 'test_' + name + '.c', dependencies: corpus_dep)
  test('llama-' + name, program, args: 'auto', suite: 'models', timeout: 900, is_parallel: false)
endforeach
if get_option('head')
  test('llama-example', find_program('test_example.sh'), args: llama_example, suite: 'models', timeout: 300)
endif
