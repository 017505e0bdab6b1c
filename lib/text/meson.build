utf8proc = dependency('libutf8proc')
library_dependencies += utf8proc
library_sources += files(
  'encoding.c',
  'number.c',
  'reader.c',
  'string_table.c',
  'utf8.c',
)
