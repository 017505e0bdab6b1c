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
  'pnm.c',
  'probe.c',
  'samples.c',
  'seek_file.c',
  'seek_index.c',
  'stage.c',
  'tiff.c',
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

# Only its header is used here: the library is loaded when it is needed.
libtiff = dependency('libtiff-4', version: '>=4.5', required: get_option('tiff'))
if libtiff.found()
  library_sources += files('tiff_library.c')
  library_dependencies += declare_dependency(
    compile_args: '-DSTKI_WITH_TIFF',
    dependencies: [libtiff.partial_dependency(compile_args: true), cc.find_library('dl')],
  )
endif
