cases = custom_target(
  input: 'cases.jsonl',
  output: 'cases.c',
  command: [find_program('cases_to_c.py'), '@INPUT@', '@OUTPUT@'],
)
isa_tests += {'cases': executable('test_cases', 'test_cases.c', cases, dependencies: test_deps)}

foreach name : [
  'batch', 'defaults', 'draw', 'engines', 'errors', 'grammar',
  'outputs', 'properties', 'sampler', 'saved', 'sequences', 'text_noise',
]
  isa_tests += {name: executable('test_' + name, 'test_' + name + '.c', dependencies: test_deps)}
endforeach
if not is_disabler(allocations_dep)
  isa_tests += {
    'memory': executable('test_memory', 'test_memory.c', dependencies: [test_deps, allocations_dep]),
  }
endif
