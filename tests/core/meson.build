cases = custom_target(
  input: 'cases.jsonl',
  output: 'cases.c',
  command: [find_program('cases_to_c.py'), '@INPUT@', '@OUTPUT@'],
)
isa_tests += {'cases': executable('test_cases', 'test_cases.c', cases, dependencies: test_deps)}

foreach name : [
  'batch', 'defaults', 'draw', 'engines', 'errors', 'golden', 'grammar', 'hosts', 'kernels',
  'outputs', 'properties', 'sampler', 'saved', 'sequences', 'text_noise',
]
  isa_tests += {name: executable('test_' + name, 'test_' + name + '.c', dependencies: test_deps)}
endforeach
if cc.has_header('pthread.h')
  isa_tests += {
    'threads': executable('test_threads', 'test_threads.c',
      dependencies: [test_deps, dependency('threads')],
    ),
  }
endif
if not is_disabler(allocations_dep)
  isa_tests += {
    'memory': executable('test_memory', 'test_memory.c', dependencies: [test_deps, allocations_dep]),
  }
endif
