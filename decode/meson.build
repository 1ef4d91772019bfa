library_sources += files(
  'beam_edits.c',
  'beams.c',
  'beams_state.c',
  'choice.c',
  'matcher.c',
  'speculation.c',
  'stopper.c',
  'stopper_state.c',
)
