library_sources += files(
  'jsonl.c',
  'keys.c',
  'line_index.c',
  'line_reader.c',
  'line_value.c',
  'recognise.c',
  'twin_classes.c',
)
