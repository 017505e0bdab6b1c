library_dependencies += dependency('libutf8proc')
library_dependencies += cc.find_library('csv', has_headers: 'csv.h')
library_sources += files(
  'columns.c',
  'encoding.c',
  'header.c',
  'number.c',
  'reader.c',
  'record_labels.c',
  'records.c',
  'rows.c',
  'separator.c',
  'sheet.c',
  'string_table.c',
  'tokenizer.c',
  'utf8.c',
  'vocab.c',
  'vocab_build.c',
)
