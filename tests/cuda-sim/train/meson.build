simulated_net_kernels = []
foreach name, source : net_kernel_sources
  simulated_net_kernels += custom_target(
    input: source,
    output: name + '.o',
    depfile: name + '.d',
    command: host_kernel_command,
  )
endforeach

simulated_cudnn_sources = files(
  '../runtime/convolve.c',
  '../runtime/cudnn.c',
  '../runtime/cudnn_algorithms.c',
  '../runtime/cudnn_descriptors.c',
)
cudnn_setting = '-DSIM_HAS_CUDNN=@0@'.format(have_cudnn.to_int())
stoker_train_simulated = declare_dependency(
  link_whole: static_library(
    'simulated-libraries',
    files('../runtime/blas.c', '../runtime/libraries.c'),
    have_cudnn ? simulated_cudnn_sources : [],
    have_nccl ? files('../runtime/nccl.c') : [],
    simulated_net_kernels,
    c_args: [cudnn_setting, '-DSIM_HAS_NCCL=@0@'.format(have_nccl.to_int())],
    include_directories: internal_include,
    dependencies: [cuda_headers, math, openblas],
  ),
  link_args: '-Wl,--wrap=dlopen,--wrap=dlsym',
  dependencies: [train_core, stoker_simulated],
)

# What a test of training links with, for each of the two suites.
train_rigs = {
  'cuda-sim': [stoker_train_simulated, cuda_rigs['cuda-sim']],
  'cuda-hardware': [train_internal, cuda_rigs['cuda-hardware']],
}
simulated_only = ['resources'] + (have_cudnn ? ['cudnn'] : [])
foreach suite, rig : train_rigs
  comparisons = static_library(
    suite + '-comparisons',
    files('compare.c', 'session.c'),
    dependencies: cuda_rigs[suite].partial_dependency(compile_args: true, includes: true),
  )
  foreach name : ['layers', 'models', 'training'] + (suite == 'cuda-sim' ? simulated_only : [])
    test(
      'train-' + name,
      cmocka_tap,
      args: executable(
        suite + '-' + name,
        'test_@0@.c'.format(name),
        c_args: cudnn_setting,
        link_with: [comparisons, net_cases_library],
        link_language: 'c',
        dependencies: rig,
      ),
      suite: name == 'models' ? [suite, 'once'] : suite,
      protocol: 'tap',
      timeout: 300,
    )
  endforeach
endforeach

library_path = environment()
library_path.append('LD_LIBRARY_PATH', cuda_root / 'lib64', cuda_root / 'lib')
test(
  'libraries',
  cmocka_tap,
  args: executable(
    'cuda-libraries',
    'test_libraries.c',
    link_with: net_cases_library,
    dependencies: [train_internal, test_support, stoker_internal],
  ),
  env: library_path,
  suite: ['cuda-hardware', 'once'],
  protocol: 'tap',
  timeout: 180,
)

simulated_stoker_train = executable(
  'simulated-stoker-train',
  host_objects['gpu'],
  objects: stoker_train_program.extract_objects(cli_sources + stoker_train_sources),
  link_language: 'c',
  dependencies: [stoker_train_simulated, cli_dependencies],
)
test(
  'stoker-train',
  find_program('program-test'),
  args: simulated_stoker_train,
  suite: 'cuda-sim',
  protocol: 'tap',
  timeout: 180,
)

compared_programs = {
  'cuda-sim': [simulated_pipebench, simulated_stoker_train],
  'cuda-hardware': [pipebench, stoker_train_program],
}
foreach suite, programs : compared_programs
  test(
    'compare-devices',
    compare_devices,
    args: [gpu_samples, programs],
    env: library_path,
    suite: suite == 'cuda-sim' ? suite : [suite, 'once'],
    protocol: 'tap',
    timeout: 300,
  )
endforeach
