library_sources += files(
  'mix_rows.c',
  'mixup.c',
  'pad.c',
)
