library_sources += files(
  'region.c',
)

subdir('batch')
subdir('decode')
subdir('image')
subdir('text')
subdir('user')
