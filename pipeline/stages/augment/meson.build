library_sources += files(
  'builders.c',
  'geometry.c',
  'normalize.c',
  'render.c',
  'retouch.c',
  'split.c',
  'stage.c',
)
