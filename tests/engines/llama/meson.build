if not llama_dep.found()
  subdir_done()
endif

foreach name : ['adapter', 'breakers', 'kept_sets']
  program = executable('test_llama_' + name, 'test_' + name + '.c', 'corpus.c',
    dependencies: [harness_dep, llama_example_dep],
  )
  test('llama-' + name, program, args: 'auto', suite: 'models', timeout: 900, is_parallel: false)
endforeach
test('llama-generate', find_program('test_generate.sh'), args: tokpick_generate, suite: 'models', timeout: 300)
