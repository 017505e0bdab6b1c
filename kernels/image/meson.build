library_sources += files(
  'blend.c',
  'dispatch.c',
  'filter.c',
  'normalize.c',
  'rearrange.c',
  'resize.c',
  'resize_wide.c',
)
if host_machine.cpu_family() == 'x86_64'
  library_sources += files(
    'x86/dispatch.c',
    'x86/gather_avx512.c',
    'x86/normalize_avx2.c',
    'x86/pick_avx2.c',
    'x86/pick_avx512.c',
    'x86/rearrange_avx2.c',
    'x86/resize_avx2.c',
    'x86/resize_avx512.c',
    'x86/resize_blocks_avx2.c',
    'x86/resize_wide_avx2.c',
    'x86/resize_wide_avx512.c',
  )
elif host_machine.cpu_family() == 'aarch64'
  library_sources += files(
    'arm/dispatch.c',
    'arm/normalize_neon.c',
    'arm/pick_neon.c',
    'arm/rearrange_neon.c',
    'arm/resize_neon.c',
    'arm/resize_wide_neon.c',
  )
endif
