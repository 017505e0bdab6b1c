train_sources += files(
  'pool.c',
)
