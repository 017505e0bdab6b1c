library_sources += files(
  'datum.c',
  'lmdb.c',
  'lmdb_check.c',
  'lmdb_index.c',
)
