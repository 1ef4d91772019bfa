library_sources += files('cpu.c', 'isa.c', 'status.c')
