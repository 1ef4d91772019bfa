library_sources += files('status.c')
