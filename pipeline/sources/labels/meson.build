library_sources += files(
  'class_file.c',
  'class_map.c',
  'labels.c',
  'remarks.c',
)
