library_sources += files(
  'file_list.c',
  'image_folder.c',
  'mask_folder.c',
)
