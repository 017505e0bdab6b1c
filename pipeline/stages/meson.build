library_sources += files(
  'each_batch.c',
  'region.c',
)

subdir('augment')
subdir('batch')
subdir('bpe')
subdir('decode')
subdir('fields')
subdir('fitted')
subdir('image')
subdir('text')
subdir('tokens')
subdir('user')
