test('cli', find_program('test_cli.py'), args: cli, suite: 'tools', timeout: 300)
test('bench', find_program('test_bench.py'), args: bench, suite: 'tools', timeout: 600)
