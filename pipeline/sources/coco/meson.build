library_sources += files(
  'catalogue.c',
  'coco.c',
  'json_stream.c',
  'json_walk.c',
  'sample.c',
  'segmentation.c',
)
