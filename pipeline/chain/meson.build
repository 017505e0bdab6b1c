library_sources += files(
  'counting.c',
  'definition.c',
  'node.c',
  'reorder.c',
  'schema.c',
  'stages.c',
)
