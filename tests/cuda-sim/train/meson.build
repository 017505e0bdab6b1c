simulated_net_kernels = []
foreach name, source : net_kernel_sources
  simulated_net_kernels += custom_target(
    input: source,
    output: name + '.o',
    depfile: name + '.d',
    command: host_kernel_command,
  )
endforeach

stoker_train_simulated = declare_dependency(
  link_whole: static_library(
    'simulated-libraries',
    files('../runtime/blas.c', '../runtime/libraries.c'),
    simulated_net_kernels,
    dependencies: [cuda_headers, openblas],
  ),
  link_args: '-Wl,--wrap=dlopen,--wrap=dlsym',
  dependencies: [train_core, stoker_simulated],
)

# What a test of training links with, for each of the two suites.
train_rigs = {
  'cuda-sim': [stoker_train_simulated, cuda_rigs['cuda-sim']],
  'cuda-hardware': [train_internal, cuda_rigs['cuda-hardware']],
}
foreach suite, rig : train_rigs
  foreach name : ['layers']
    test(
      'train-' + name,
      cmocka_tap,
      args: executable(
        suite + '-' + name,
        'test_@0@.c'.format(name),
        'compare.c',
        link_with: net_cases_library,
        link_language: 'c',
        dependencies: rig,
      ),
      suite: suite,
      protocol: 'tap',
      timeout: 300,
    )
  endforeach
endforeach
