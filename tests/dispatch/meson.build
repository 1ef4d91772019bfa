isa_tests += {'machines': executable('test_machines', 'test_machines.c', dependencies: test_deps)}
if cc.has_header('pthread.h')
  isa_tests += {
    'threads': executable('test_threads', 'test_threads.c',
      dependencies: [test_deps, dependency('threads')],
    ),
  }
endif
