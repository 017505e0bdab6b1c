library_sources += files(
  'columns.c',
  'order.c',
  'plan.c',
  'programs.c',
  'promises.c',
  'sampling.c',
  'state.c',
)
