utf8proc = dependency('libutf8proc')
library_dependencies += utf8proc
library_sources += files(
  'encoding.c',
  'json_string.c',
  'json_walk.c',
  'number.c',
  'reader.c',
  'string_table.c',
  'utf8.c',
)
