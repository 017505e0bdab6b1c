library_sources += files(
  'consumer.c',
  'histogram.c',
  'metrics.c',
  'stats.c',
  'trace.c',
  'usage.c',
  'verdict.c',
)
