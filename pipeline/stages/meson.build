
library_sources += files('callback.c', 'mixup.c', 'pad.c')
library_sources += files('tokenize.c')
library_sources += files(
  'region.c',
)

subdir('augment')
subdir('decode')
