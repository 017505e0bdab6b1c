library_sources += files(
  'convert.c',
  'field_list.c',
  'json_value.c',
  'named_file.c',
)
