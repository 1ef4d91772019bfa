logits_dep = declare_dependency(
  link_with: static_library('logits',
    'cli/readers/errors.c',
    'cli/readers/labels.c',
    'cli/readers/logits.c',
    'cli/readers/npy.c',
    'cli/readers/plain_text.c',
    'cli/readers/table.c',
    'cli/readers/text.c',
    include_directories: public_include,
    dependencies: [libm, dependency('iconv')],
  ),
  include_directories: 'cli/readers',
)

flags_dep = declare_dependency(
  link_with: static_library('flags', 'cli/flags.c', dependencies: tokpick_dep),
  include_directories: ['cli', public_include],
)

cli = executable('tokpick', 'cli/main.c', 'cli/report.c', 'cli/sampling_flags.c',
  dependencies: [tokpick_dep, logits_dep, flags_dep, libm],
  install: true,
)

embedded_rows = custom_target(
  input: files(
    'rows/data/flan-t5-small.npy',
    'rows/data/smollm2.npy',
    'rows/data/gpt2.npy',
    'rows/data/xlm-roberta.npy',
  ),
  output: 'embedded_rows.c',
  command: [find_program('rows/embed.py'), '@OUTPUT@', '@INPUT@'],
)
rows_dep = declare_dependency(
  link_with: static_library('rows', 'rows/shapes.c', embedded_rows,
    include_directories: ['rows', public_include],
    build_by_default: false,
  ),
  include_directories: 'rows',
  dependencies: [logits_dep, libm],
)
