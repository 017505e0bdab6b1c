unit_tests += {
  'formats/arrays': files('test_arrays.c', 'samples.c'),
  'formats/annotated': files('test_annotated.c', 'samples.c'),
  'formats/folder': files('test_folder.c', 'samples.c'),
  'formats/labels': files('test_labels.c', 'samples.c'),
  'formats/lmdb': files('test_lmdb.c', 'samples.c'),
}
test_extras += {'formats/lmdb': [lmdb]}
