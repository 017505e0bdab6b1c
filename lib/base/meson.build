library_sources += files(
  'arena.c',
  'beta.c',
  'budget.c',
  'cpu.c',
  'crc32c.c',
  'error.c',
  'grow.c',
  'hash_table.c',
  'names.c',
  'options.c',
  'permutation.c',
  'thread.c',
)
