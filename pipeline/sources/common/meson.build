library_sources += files(
  'braces.c',
  'fields.c',
  'protobuf.c',
  'texts.c',
)
