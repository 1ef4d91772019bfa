library_sources += files('beams.c', 'choice.c', 'matcher.c', 'speculation.c', 'stopper.c')
