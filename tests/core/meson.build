cases = custom_target(
  input: 'cases.jsonl',
  output: 'cases.c',
  command: [find_program('cases_to_c.py'), '@INPUT@', '@OUTPUT@'],
)
isa_tests += {'cases': executable('test_cases', 'test_cases.c', cases, dependencies: test_deps)}

foreach name : ['properties']
  isa_tests += {name: executable('test_' + name, 'test_' + name + '.c', dependencies: test_deps)}
endforeach
