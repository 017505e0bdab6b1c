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
oldest_chip = '75'
chip_code = ''
foreach chip : get_option('gpu_chips')
  oldest_chip = chip.version_compare('<' + oldest_chip) ? chip : oldest_chip
  chip_code += ',sm_' + chip
endforeach
net_nvcc_command = nvcc_base_command + [
  '--extended-lambda',
  '-Xfatbin=-compress-all',
  '-gencode=arch=compute_@0@,code=[compute_@0@@1@]'.format(oldest_chip, chip_code),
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
