library_sources += files(
  'braces.c',
  'fields.c',
  'files_read.c',
  'protobuf.c',
  'rivals.c',
  'settled.c',
  'spelling.c',
  'texts.c',
)
configure_file(
  output: 'format_list.h',
  configuration: {'STKI_EACH_FORMAT(X)': ' '.join(format_rows)},
)
