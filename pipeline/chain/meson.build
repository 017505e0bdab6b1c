library_sources += files(
  'caching.c',
  'counting.c',
  'definition.c',
  'node.c',
  'ranks.c',
  'reorder.c',
  'schema.c',
  'stages.c',
)
