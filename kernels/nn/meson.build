train_sources += files('dispatch.c')

nn_sources = files(
  'columns.c',
  'elementwise.c',
  'lstm.c',
  'normalize.c',
  'pooling.c',
  'rearrange.c',
  'softmax.c',
)

nn_variants = {'portable': {'sources': nn_sources, 'flags': []}}
if host_machine.cpu_family() == 'x86_64'
  nn_variants += {
    'avx2': {'sources': nn_sources, 'flags': ['-mavx2']},
    'avx512': {
      'sources': nn_sources + files('x86/multiply_avx512.c'),
      'flags': ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl'],
    },
  }
endif

foreach name, variant : nn_variants
  train_parts += static_library(
    'nn-' + name,
    variant['sources'],
    c_args: ['-Wconversion', '-DSTKI_NN_VARIANT=' + name, variant['flags']],
    include_directories: internal_include,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
endforeach
