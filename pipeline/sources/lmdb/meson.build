library_sources += files(
  'datum.c',
  'lmdb.c',
  'lmdb_index.c',
  'lmdb_survey.c',
  'lmdb_tree.c',
)
