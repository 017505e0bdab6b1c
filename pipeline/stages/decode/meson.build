library_sources += files(
  'bmp.c',
  'decoder.c',
  'exif.c',
  'jpeg.c',
  'jpeg_header.c',
  'jpeg_memory.c',
  'png.c',
  'probe.c',
  'stage.c',
  'webp.c',
)

spng = dependency('spng', required: get_option('png'))
if spng.found()
  library_arguments += '-DSTKI_WITH_PNG'
  library_dependencies += spng
endif

webp = dependency('libwebp', required: get_option('webp'))
if webp.found()
  library_arguments += '-DSTKI_WITH_WEBP'
  library_dependencies += webp
endif
