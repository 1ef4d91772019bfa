isa_tests += {'kernels': executable('test_kernels', 'test_kernels.c', dependencies: test_deps)}
