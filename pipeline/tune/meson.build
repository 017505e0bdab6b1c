library_sources += files(
  'charts.c',
  'explain.c',
  'html.c',
  'json.c',
  'page.c',
  'search.c',
  'timeline.c',
  'trial.c',
  'tune.c',
)
