library_sources += files('beams.c', 'choice.c', 'matcher.c', 'stopper.c', 'trie.c')
