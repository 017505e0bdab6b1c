have_cuda_training = have_cuda and cc.has_header('cublas_v2.h', args: cuda_header_arguments)
summary('Training with CUDA', have_cuda_training, bool_yn: true)

train_cuda_objects = []
if not have_cuda_training
  subdir_done()
endif

# The simulator compiles the same files for the host.
net_kernel_sources = {}
foreach name : ['channels', 'elementwise', 'lookups', 'losses', 'lstm', 'solver', 'windows']
  net_kernel_sources += {name: files(name + '.cu')}
endforeach

# No kernel uses more than the oldest chip has, so one translation to PTX serves them all.
net_nvcc_command = nvcc_base_command + [
  '--extended-lambda',
  '-Xfatbin=-compress-all',
  '-gencode=arch=compute_75,code=[compute_75,sm_75,sm_80,sm_90]',
  '-Xptxas=--warn-on-spills,--warn-on-local-memory-usage',
]
if get_option('werror')
  net_nvcc_command += '-Xptxas=--warning-as-error'
endif

foreach name, source : net_kernel_sources
  train_cuda_objects += custom_target(
    input: source,
    output: name + '.o',
    depfile: name + '.d',
    command: net_nvcc_command,
  )
endforeach
