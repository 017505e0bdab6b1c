library_sources += files(
  'fingerprint.c',
)

subdir('sources')
subdir('stages')
