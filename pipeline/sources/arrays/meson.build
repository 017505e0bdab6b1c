library_sources += files(
  'array.c',
  'array_label_files.c',
  'array_labels.c',
  'array_source.c',
  'arrays.c',
  'cifar.c',
  'idx.c',
  'npy.c',
  'npz.c',
)
