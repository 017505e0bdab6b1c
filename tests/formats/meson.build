unit_tests += {
  'formats/annotated': files('test_annotated.c', 'samples.c'),
  'formats/array_labels': files('test_array_labels.c', 'array_files.c', 'samples.c'),
  'formats/cifar': files('test_cifar.c', 'array_files.c', 'samples.c'),
  'formats/folder': files('test_folder.c', 'samples.c'),
  'formats/idx': files('test_idx.c', 'array_files.c', 'samples.c'),
  'formats/json_values': files('test_json_values.c', '../records/fixtures.c'),
  'formats/jsonl': files('test_jsonl.c', '../records/fixtures.c', '../text/render.c'),
  'formats/labels': files('test_labels.c', 'samples.c'),
  'formats/lmdb': files('test_lmdb.c', 'databases.c', 'samples.c'),
  'formats/lmdb_resources': files('test_lmdb_resources.c', 'databases.c', 'samples.c'),
  'formats/npy': files('test_npy.c', 'array_files.c', 'samples.c'),
}
test_extras += {'formats/lmdb': [lmdb], 'formats/lmdb_resources': [lmdb]}
