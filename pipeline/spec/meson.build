library_dependencies += dependency('jansson', version: '>=2.11')
library_sources += files(
  'nearest.c',
  'read.c',
  'read_value.c',
  'registry.c',
  'write.c',
)
