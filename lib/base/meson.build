library_sources += files(
  'arena.c',
  'beta.c',
  'budget.c',
  'cpu.c',
  'crc32c.c',
  'error.c',
  'file.c',
  'grow.c',
  'names.c',
  'options.c',
  'permutation.c',
  'thread.c',
)
