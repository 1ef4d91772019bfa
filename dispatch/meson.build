library_sources += files('cpu.c', 'head_isa.c', 'isa.c', 'status.c')
