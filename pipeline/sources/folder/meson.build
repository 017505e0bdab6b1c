library_sources += files(
  'class_folders.c',
  'class_level.c',
  'file_list.c',
  'image_folder.c',
  'mask_folder.c',
)
