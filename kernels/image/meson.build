library_sources += files(
  'blend.c',
  'color.c',
  'dispatch.c',
  'filter.c',
  'normalize.c',
  'rearrange.c',
  'resize.c',
)
