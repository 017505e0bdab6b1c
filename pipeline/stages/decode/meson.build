library_sources += files(
  'bmp.c',
  'decoder.c',
  'exif.c',
  'jpeg.c',
  'jpeg_direct.c',
  'jpeg_header.c',
  'jpeg_layout.c',
  'jpeg_memory.c',
  'jpeg_output.c',
  'jpeg_reader.c',
  'png.c',
  'probe.c',
  'seek_file.c',
  'seek_index.c',
  'stage.c',
  'webp.c',
  'whole_images.c',
)

# The definitions travel with the dependency, so that the tests see them too.
foreach feature, name : {'png': 'libpng', 'webp': 'libwebp'}
  codec = dependency(name, required: get_option(feature))
  if codec.found()
    library_dependencies += declare_dependency(
      compile_args: '-DSTKI_WITH_' + feature.to_upper(),
      dependencies: codec,
    )
  endif
endforeach
