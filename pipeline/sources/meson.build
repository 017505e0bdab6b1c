library_dependencies += dependency('zlib')
library_sources += files('input.c')
library_sources += files(
  'braces.c',
  'class_file.c',
  'class_map.c',
  'fields.c',
  'file_list.c',
  'files.c',
  'folder.c',
  'formats.c',
  'image_folder.c',
  'labels.c',
  'protobuf.c',
  'shard_folder.c',
  'texts.c',
)

library_sources += files('arrays.c', 'callbacks.c')
