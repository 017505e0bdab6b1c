library_dependencies += cc.find_library('csv', has_headers: 'csv.h')
library_sources += files(
  'columns.c',
  'header.c',
  'labelled_text.c',
  'layout.c',
  'libsvm.c',
  'list.c',
  'record_labels.c',
  'records.c',
  'rows.c',
  'separator.c',
  'sheet.c',
  'table.c',
  'text_folder.c',
  'text_formats.c',
)
