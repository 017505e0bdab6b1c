library_sources += files(
  'callback.c',
)
