library_sources += files(
  'dispatch.c',
  'entropy.c',
  'huffman.c',
  'idct.c',
  'samples.c',
)
