train_sources += files('dispatch.c', 'reference.c')

# Each function names its own instruction set, so these need no special flags.
if host_machine.cpu_family() == 'x86_64'
  train_sources += files('x86/avx2.c', 'x86/avx512.c')
elif host_machine.cpu_family() == 'aarch64'
  train_sources += files('arm/neon.c')
endif
