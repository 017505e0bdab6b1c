library_sources += files(
  'builders.c',
  'geometry.c',
  'normalize.c',
  'render.c',
  'retouch.c',
  'small.c',
  'split.c',
  'stage.c',
)
