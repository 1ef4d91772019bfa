foreach name : ['beam_cases', 'beams', 'choice', 'saved_formats', 'speculation', 'stopper']
  isa_tests += {name: executable('test_' + name, 'test_' + name + '.c', dependencies: test_deps)}
endforeach
