# nvcc is called by custom targets. With meson's own CUDA language, a changed header rebuilds
# nothing, the runtime stays shared, and nvcc becomes the linker of every program.
nvcc_names = ['nvcc', '/usr/local/cuda/bin/nvcc']
if get_option('nvcc') != ''
  nvcc_names = [get_option('nvcc')]
endif
nvcc = find_program(nvcc_names, required: get_option('cuda'))

have_cuda = false
cuda_headers = []
cuda_runtime = []
if nvcc.found()
  fs = import('fs')
  cuda_root = fs.parent(fs.parent(nvcc.full_path()))
  cuda_target = cuda_root / 'targets' / host_machine.cpu_family() + '-linux'
  if fs.is_dir(cuda_target)
    cuda_root = cuda_target
  endif
  cuda_header_arguments = ['-isystem', cuda_root / 'include']
  cudart = cc.find_library(
    'cudart_static',
    dirs: [cuda_root / 'lib64', cuda_root / 'lib'],
    required: get_option('cuda'),
  )
  have_cuda = cudart.found() and cc.compiles(
    '''#include <cuda.h>
       #include <cuda_runtime_api.h>
       #include <nvtx3/nvToolsExt.h>
       _Static_assert(CUDART_VERSION >= 12050, "too old");''',
    args: cuda_header_arguments,
    name: 'CUDA 12.5 or later, with NVTX',
  )
  if not have_cuda and get_option('cuda').enabled()
    error('the cuda feature needs the headers of CUDA 12.5 or later, with NVTX')
  endif
endif
summary('CUDA', have_cuda, bool_yn: true)

library_sources += files('numa.c')
if have_cuda
  cuda_headers = declare_dependency(compile_args: cuda_header_arguments)
  dl = cc.find_library('dl')
  cuda_runtime = [cudart, dl, cc.find_library('rt'), threads]
  library_sources += files('cuda.c')
  library_arguments += cuda_header_arguments
  library_dependencies += dl

  # As meson does for C, so that builds which differ only on the host share their kernels.
  ccache = find_program('ccache', required: false)
  # Without the last three host flags, the launch stubs would need the C++ runtime.
  nvcc_base_command = (ccache.found() ? [ccache] : []) + [
    nvcc, '-c', '@INPUT@', '-o', '@OUTPUT@', '-MD', '-MF', '@DEPFILE@',
    '-O3', '-std=c++17', '-fmad=false', '-lineinfo',
    '-I', meson.project_source_root(), '-I', meson.project_source_root() / 'include',
    '-Xcompiler=-fPIC,-fvisibility=hidden,-fno-exceptions,-fno-rtti,-fno-threadsafe-statics',
  ]
  if get_option('werror')
    nvcc_base_command += '-Werror=all-warnings'
  endif
  # Code for a chip also runs on later ones of its generation, and the PTX on later generations.
  nvcc_command = nvcc_base_command + '-gencode=arch=compute_90,code=compute_90'
  foreach chip : get_option('gpu_chips')
    nvcc_command += '-gencode=arch=compute_@0@,code=sm_@0@'.format(chip)
  endforeach
else
  library_sources += files('no_cuda.c')
endif
