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
  'jpeg_progressive.c',
  'jpeg_reader.c',
  'jpeg_scans.c',
  'png.c',
  'png_direct.c',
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
foreach feature, name : {'png': 'libpng', 'deflate': 'libdeflate', 'webp': 'libwebp'}
  codec = dependency(name, required: get_option(feature))
  if codec.found()
    library_dependencies += declare_dependency(
      compile_args: '-DSTKI_WITH_' + feature.to_upper(),
      dependencies: codec,
    )
  endif
endforeach

# The library is loaded when it is needed. Even a partial dependency would get into stoker.pc.
libtiff = dependency('libtiff-4', version: '>=4.5', required: get_option('tiff'))
if libtiff.found()
  library_sources += files('tiff_library.c')
  library_dependencies += declare_dependency(
    compile_args: ['-DSTKI_WITH_TIFF', '-idirafter' + libtiff.get_variable('includedir')],
  )
endif
