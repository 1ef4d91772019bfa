test('cli', find_program('test_cli.py'), args: cli, suite: 'tools', timeout: 300)
