library_dependencies += dependency('zlib')
library_sources += files(
  'folder.c',
  'input.c',
  'mapping.c',
  'watch.c',
)
