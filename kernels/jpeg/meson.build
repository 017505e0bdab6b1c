library_sources += files(
  'dispatch.c',
  'entropy.c',
  'huffman.c',
  'idct.c',
  'progressive.c',
  'progressive_tables.c',
  'samples.c',
)
if host_machine.cpu_family() == 'x86_64'
  library_sources += files(
    'x86/dispatch.c',
    'x86/entropy_bmi2.c',
    'x86/idct_avx2.c',
    'x86/idct_avx512.c',
    'x86/progressive_avx2.c',
    'x86/samples_avx2.c',
    'x86/samples_avx512.c',
    'x86/unstuff_avx512.c',
  )
elif host_machine.cpu_family() == 'aarch64'
  library_sources += files(
    'arm/dispatch.c',
    'arm/idct_neon.c',
    'arm/samples_neon.c',
  )
endif
