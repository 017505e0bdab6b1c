library_sources += files(
  'clocks.c',
  'stats.c',
  'trace.c',
  'usage.c',
  'verdict.c',
  'waits.c',
)
