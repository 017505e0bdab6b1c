library_sources += files('dispatch.c', 'unfilter.c')
if host_machine.cpu_family() == 'x86_64'
  library_sources += files('x86/unfilter_avx2.c')
elif host_machine.cpu_family() == 'aarch64'
  library_sources += files('arm/unfilter_neon.c')
endif
