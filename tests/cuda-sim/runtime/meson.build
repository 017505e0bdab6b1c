# The C compiler's own C++ front end compiles the kernels, so that their sanitizers are the same.
host_kernel_command = cc.cmd_array() + [
  '-x', 'c++', '-c', '@INPUT@', '-o', '@OUTPUT@', '-MD', '-MF', '@DEPFILE@',
  '-std=c++17', '-O1', '-g', '-fPIC', '-ffp-contract=off', '-fno-strict-aliasing',
  '-fno-exceptions', '-fno-rtti', '-fno-threadsafe-statics', '-Wall', '-Wextra',
  '-I', meson.current_source_dir() / 'include',
  '-I', meson.project_source_root(), '-I', meson.project_source_root() / 'include',
  '-include', meson.current_source_dir() / 'include/cuda_runtime.h',
] + cuda_header_arguments
if get_option('b_sanitize') != 'none'
  host_kernel_command += '-fsanitize=' + get_option('b_sanitize')
endif
if get_option('werror')
  host_kernel_command += '-Werror'
endif

simulated_kernels = []
foreach name, source : cuda_kernel_sources
  simulated_kernels += custom_target(
    input: source,
    output: name + '.o',
    depfile: name + '.d',
    command: host_kernel_command,
  )
endforeach

simulator = declare_dependency(
  link_whole: static_library(
    'cuda-simulator',
    files('event.c', 'graph.c', 'launch.c', 'machine.c', 'memory.c', 'stream.c', 'warp.c'),
    simulated_kernels,
    dependencies: [cuda_headers, threads, xxhash],
  ),
  dependencies: [cuda_headers, threads, xxhash],
)
stoker_simulated = declare_dependency(dependencies: [stoker_core, simulator])
