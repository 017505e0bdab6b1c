library_sources += files(
  'region.c',
)

subdir('batch')
subdir('decode')
subdir('fields')
subdir('image')
subdir('text')
subdir('user')
