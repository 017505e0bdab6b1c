library_sources += files(
  'braces.c',
  'fields.c',
  'protobuf.c',
  'settled.c',
  'texts.c',
)
