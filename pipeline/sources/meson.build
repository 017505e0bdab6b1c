library_dependencies += dependency('zlib')
library_sources += files(
  'crc32c.c',
  'example.c',
  'example_layout.c',
  'index_cache.c',
  'input.c',
  'shard_index.c',
  'shards.c',
  'shards_open.c',
  'shards_stream.c',
  'tar.c',
  'tar_index.c',
  'tar_member.c',
  'tar_reader.c',
  'tar_stream.c',
  'tfrecord.c',
  'tfrecord_frame.c',
  'tfrecord_index.c',
)
library_sources += files(
  'array.c',
  'array_label_files.c',
  'array_labels.c',
  'array_source.c',
  'braces.c',
  'cifar.c',
  'class_file.c',
  'class_map.c',
  'datum.c',
  'fields.c',
  'file_list.c',
  'files.c',
  'folder.c',
  'formats.c',
  'idx.c',
  'image_folder.c',
  'labels.c',
  'lmdb.c',
  'lmdb_check.c',
  'lmdb_index.c',
  'mapping.c',
  'npy.c',
  'protobuf.c',
  'shard_folder.c',
  'texts.c',
  'watch.c',
)

library_sources += files('arrays.c', 'callbacks.c')
library_sources += files('labelled_text.c')
library_sources += files('libsvm.c')
library_sources += files('list.c')
library_sources += files('table.c')
library_sources += files('text_folder.c')
library_sources += files('text_formats.c')
