if not have_cuda
  subdir_done()
endif

subdir('runtime')

# These run under the simulator, and again on the real runtime, where they skip with no GPU.
cuda_tests = [
  'kernel',
  'staging',
]
# These need the simulator's controls.
simulator_tests = [
  'simulator',
]

rigs = {}
foreach suite, simulated : {'cuda-sim': true, 'cuda-hardware': false}
  test_kernels = custom_target(
    input: 'kernels.cu',
    output: suite + '-kernels.o',
    depfile: suite + '-kernels.d',
    command: simulated ? host_kernel_command : nvcc_command,
  )
  setting = declare_dependency(
    compile_args: '-DSIMULATED=@0@'.format(simulated.to_int()),
    include_directories: internal_include,
    dependencies: [cuda_headers, test_support],
  )
  rig = declare_dependency(
    link_with: static_library(suite + '-rig', 'rig.c', 'stamps.c', test_kernels, dependencies: setting),
    dependencies: [setting, simulated ? stoker_simulated : stoker_internal],
  )
  rigs += {suite: rig}
  foreach name : cuda_tests + (simulated ? simulator_tests : [])
    test(
      name,
      executable(suite + '-' + name, 'test_@0@.c'.format(name), dependencies: rig),
      suite: suite,
      protocol: 'tap',
      env: ['CMOCKA_MESSAGE_OUTPUT=TAP'],
      timeout: 180,
    )
  endforeach
endforeach
