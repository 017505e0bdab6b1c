# Each function names its own instruction set, so these need no special flags.
if host_machine.cpu_family() == 'x86_64'
  library_arguments += '-DSTKI_WITH_X86'
  library_sources += files(
    'cpu.c',
    'normalize_avx2.c',
    'rearrange_avx2.c',
    'resize_avx2.c',
  )
endif
