library_sources += files(
  'adjust.c',
  'affine.c',
  'blur.c',
  'effects.c',
  'interval.c',
  'jitter.c',
  'policy.c',
  'rand_augment.c',
)
