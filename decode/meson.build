library_sources += files('choice.c', 'matcher.c', 'stopper.c', 'trie.c')
