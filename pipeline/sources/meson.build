library_sources += files(
  'callbacks.c',
  'files.c',
  'formats.c',
  'shard_folder.c',
)

subdir('arrays')
subdir('common')
subdir('folder')
subdir('labels')
subdir('lmdb')
subdir('shards')
subdir('tables')
