foreach name : ['beams', 'choice', 'speculation', 'stopper']
  isa_tests += {name: executable('test_' + name, 'test_' + name + '.c', dependencies: test_deps)}
endforeach
