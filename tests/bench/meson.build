test('bench', find_program('check_program.py'), args: bench, suite: 'tools', timeout: 600)
