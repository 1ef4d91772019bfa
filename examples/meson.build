executable('minimal', 'minimal.c', dependencies: tokpick_dep)
