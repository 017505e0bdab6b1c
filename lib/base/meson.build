library_dependencies += cc.find_library('dl')
library_sources += files(
  'arena.c',
  'budget.c',
  'cpu.c',
  'crc32c.c',
  'distributions.c',
  'error.c',
  'grow.c',
  'hash_table.c',
  'library.c',
  'names.c',
  'options.c',
  'parallel.c',
  'permutation.c',
  'portable_math.c',
  'span.c',
  'thread.c',
)
