# The simulator compiles the same files for the host.
cuda_kernel_sources = {'finish': files('finish.cu')}

cuda_objects = []
if have_cuda
  foreach name, source : cuda_kernel_sources
    cuda_objects += custom_target(
      input: source,
      output: name + '.o',
      depfile: name + '.d',
      command: nvcc_command,
    )
  endforeach
else
  library_sources += files('no_cuda.c')
endif
