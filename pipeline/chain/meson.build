library_sources += files(
  'blend.c',
  'caching.c',
  'counting.c',
  'definition.c',
  'node.c',
  'packing.c',
  'ranks.c',
  'reorder.c',
  'schema.c',
  'stages.c',
)
