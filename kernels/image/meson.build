library_sources += files(
  'color.c',
  'dispatch.c',
  'filter.c',
  'normalize.c',
  'rearrange.c',
  'resize.c',
)
