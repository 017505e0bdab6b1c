# Each function names its own instruction set, so these need no special flags.
if host_machine.cpu_family() == 'x86_64'
  library_arguments += '-DSTKI_WITH_X86'
  library_sources += files(
    'cpu.c',
    'entropy_bmi2.c',
    'idct_avx2.c',
    'idct_avx512.c',
    'normalize_avx2.c',
    'pick_avx512.c',
    'rearrange_avx2.c',
    'resize_avx2.c',
    'resize_avx512.c',
    'samples_avx2.c',
    'samples_avx512.c',
  )
endif
