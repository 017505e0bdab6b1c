library_sources += files(
  'columns.c',
  'fill.c',
  'fit.c',
  'fitted.c',
  'learn.c',
  'one_hot.c',
  'spread.c',
  'standardize.c',
  'survey.c',
)
