library_sources += files(
  'headers.c',
  'megatron.c',
  'token_rows.c',
  'token_set.c',
  'token_source.c',
)
