library_sources += files(
  'mixup.c',
  'pad.c',
)
