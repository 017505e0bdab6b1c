library_sources += files(
  'callbacks.c',
  'files.c',
  'find_files.c',
  'formats.c',
  'shard_folder.c',
)

# FOLDER/NAME: that folder defines stki_format_NAME. A path is offered to them in this order.
formats = [
  'shards/tfrecord',
  'shards/tar',
  'lmdb/lmdb',
  'arrays/npy',
  'arrays/idx',
  'folder/folder',
  'arrays/cifar',
  'tables/text',
  'tables/list',
  'tables/table',
  'tables/libsvm',
  'arrays/npz',
  'shards/zip',
  'jsonl/jsonl',
  'coco/coco',
  'tokens/tokens',
  'parquet/parquet',
]

folders = ['common', 'fields', 'labels']
format_rows = []
foreach format : formats
  folder = format.split('/')[0]
  folders += folder in folders ? [] : [folder]
  format_rows += 'X(@0@)'.format(format.split('/')[1])
endforeach
foreach folder : folders
  subdir(folder)
endforeach
