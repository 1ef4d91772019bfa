foreach name : ['score', 'verdicts', 'selection', 'masses']
  isa_tests += {
    'bounds-' + name: executable('test_' + name, 'test_' + name + '.c', 'oracle.c',
      dependencies: test_deps,
    ),
  }
endforeach
