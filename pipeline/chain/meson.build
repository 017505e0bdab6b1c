library_sources += files(
  'caching.c',
  'counting.c',
  'definition.c',
  'node.c',
  'reorder.c',
  'schema.c',
  'stages.c',
)
