logits_dep = declare_dependency(
  link_with: static_library('logits',
    'logits/logits.c',
    'logits/npy.c',
    'logits/text.c',
    'logits/plain_text.c',
    'logits/decimal_comma.c',
    include_directories: public_include,
    dependencies: [libm, dependency('iconv')],
  ),
  include_directories: 'logits',
)

sampling_flags_dep = declare_dependency(
  link_with: static_library('flags', 'cli/flags.c', 'cli/sampling_flags.c',
    include_directories: public_include,
  ),
  include_directories: ['cli', public_include],
)
