library_sources += files(
  'nearest.c',
  'read.c',
  'read_value.c',
  'registry.c',
  'write.c',
)
