library_sources += files(
  'arena.c',
  'beta.c',
  'cpu_budget.c',
  'error.c',
  'file.c',
  'grow.c',
  'names.c',
  'options.c',
  'permutation.c',
  'thread.c',
)
