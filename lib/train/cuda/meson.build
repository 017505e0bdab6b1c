train_dependencies += cc.find_library('dl')

have_cudnn = have_cuda_training and cc.compiles(
  '''#include <cudnn.h>
     _Static_assert(CUDNN_MAJOR == 9, "another version");''',
  args: cuda_header_arguments,
  name: 'cuDNN 9',
)
summary('cuDNN', have_cudnn, bool_yn: true)

if have_cuda_training
  train_arguments += cuda_header_arguments
  train_sources += files(
    'backend.c',
    'batch_info.c',
    'blas.c',
    'context.c',
    'conv.c',
    have_cudnn ? 'dnn.c' : 'no_dnn.c',
    'layers.c',
    'passes.c',
    'search.c',
    'sequences.c',
    'weighted.c',
  )
else
  train_sources += files('no_cuda.c')
endif
