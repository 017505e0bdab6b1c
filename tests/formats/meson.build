unit_tests += {
  'formats/arrays': files('test_arrays.c', 'samples.c'),
  'formats/annotated': files('test_annotated.c', 'samples.c'),
  'formats/folder': files('test_folder.c', 'samples.c'),
  'formats/json_values': files('test_json_values.c', '../records/fixtures.c'),
  'formats/jsonl': files('test_jsonl.c', '../records/fixtures.c', '../text/render.c'),
  'formats/labels': files('test_labels.c', 'samples.c'),
  'formats/lmdb': files('test_lmdb.c', 'samples.c'),
}
test_extras += {'formats/lmdb': [lmdb]}
