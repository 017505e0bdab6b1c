library_sources += files(
  'builders.c',
  'geometry.c',
  'normalize.c',
  'render.c',
  'retouch.c',
  'stage.c',
)
