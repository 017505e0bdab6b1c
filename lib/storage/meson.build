library_dependencies += dependency('zlib')
library_sources += files(
  'compression.c',
  'folder.c',
  'input.c',
  'mapping.c',
  'watch.c',
)
