library_sources += files(
  'color.c',
  'dispatch.c',
  'neighbors.c',
  'noise.c',
  'warp.c',
)
if host_machine.cpu_family() == 'x86_64'
  library_sources += files('x86/avx2.c', 'x86/avx512.c')
elif host_machine.cpu_family() == 'aarch64'
  library_sources += files(
    'arm/blend_neon.c',
    'arm/blur_neon.c',
    'arm/color_neon.c',
    'arm/table.c',
    'arm/warp_neon.c',
  )
endif
