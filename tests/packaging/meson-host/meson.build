# A host with tokpick in subprojects/tokpick.
project('host', 'c', default_options: ['buildtype=release'])
executable('host', 'main.c', dependencies: dependency('tokpick'), install: true)
