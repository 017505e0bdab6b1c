library_sources += files(
  'columns.c',
  'finishing.c',
  'lanes.c',
  'order.c',
  'plan.c',
  'programs.c',
  'promises.c',
  'sampling.c',
  'state.c',
  'zip.c',
)
