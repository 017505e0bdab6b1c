library_sources += files(
  'catalogue.c',
  'coco.c',
  'json_stream.c',
  'sample.c',
  'segmentation.c',
)
