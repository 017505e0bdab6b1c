# Each function names its own instruction set, so these need no special flags.
if host_machine.cpu_family() == 'x86_64'
  library_arguments += '-DSTKI_WITH_X86'
  library_sources += files(
    'cpu.c',
    '../jpeg/x86/entropy_bmi2.c',
    '../jpeg/x86/idct_avx2.c',
    '../jpeg/x86/idct_avx512.c',
    '../image/x86/normalize_avx2.c',
    '../image/x86/pick_avx512.c',
    '../image/x86/rearrange_avx2.c',
    '../image/x86/resize_avx2.c',
    '../image/x86/resize_avx512.c',
    '../jpeg/x86/samples_avx2.c',
    '../jpeg/x86/samples_avx512.c',
  )
endif
