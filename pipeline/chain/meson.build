library_sources += files(
  'counting.c',
  'node.c',
  'reorder.c',
  'schema.c',
  'stages.c',
)
