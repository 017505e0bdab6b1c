if not have_cuda
  subdir_done()
endif

subdir('runtime')

# These run under the simulator, and again on the real runtime, where they skip with no GPU.
cuda_tests = [
  'finishing',
  'kernel',
  'staging',
]
# These need the simulator's controls.
simulator_tests = [
  'failures',
  'numa',
  'simulator',
  'waiting',
]
link_arguments = {
  'failures': '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign',
  'numa': '-Wl,--wrap=fopen64,--wrap=access,--wrap=cudaHostAlloc',
}

# Its objects go first in a link, so the library's own copies of them are left out.
mutable_staging = static_library(
  'mutable-staging',
  staging_sources + files('../../pipeline/tune/trial.c'),
  c_args: ['-include', meson.current_source_dir() / 'mutation/remove_wait.h'],
  dependencies: stoker_core,
)
mutants = []
cuda_rigs = {}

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
    link_with: static_library(
      suite + '-rig',
      files('rig.c', 'stamps.c'),
      test_kernels,
      dependencies: setting,
    ),
    dependencies: [setting, simulated ? stoker_simulated : stoker_internal],
  )
  cuda_rigs += {suite: rig}
  foreach name : cuda_tests + (simulated ? simulator_tests : [])
    program = executable(
      suite + '-' + name,
      'test_@0@.c'.format(name),
      name == 'finishing' ? files('../storage/far.c') : [],
      link_args: link_arguments.get(name, []),
      dependencies: rig,
    )
    test(name, cmocka_tap, args: program, suite: suite, protocol: 'tap', timeout: 180)
    if simulated and name in ['failures', 'waiting']
      mutants += executable(
        'mutant-' + name,
        objects: [
          program.extract_all_objects(recursive: false),
          mutable_staging.extract_all_objects(recursive: false),
        ],
        link_args: link_arguments.get(name, []),
        link_language: 'c',
        dependencies: rig,
      )
    endif
  endforeach
endforeach

test(
  'mutation',
  find_program('mutation/check'),
  args: [meson.project_source_root() / 'pipeline', mutants[1], mutants[0]],
  suite: ['cuda-sim', 'once'],
  protocol: 'tap',
  timeout: 900,
)

# The programs, with their own kernels compiled for the simulator too.
host_objects = {}
foreach name, source : {'cuda_trainer': cuda_trainer_source, 'gpu': gpu_source}
  host_objects += {
    name: custom_target(
      input: source,
      output: name + '.o',
      depfile: name + '.d',
      command: host_kernel_command,
    ),
  }
endforeach
test(
  'cuda_trainer',
  executable(
    'simulated-trainer',
    host_objects['cuda_trainer'],
    link_language: 'c',
    dependencies: stoker_simulated,
  ),
  suite: 'cuda-sim',
)
simulated_pipebench = executable(
  'simulated-pipebench',
  host_objects['gpu'],
  objects: pipebench.extract_objects(cli_sources + pipebench_sources),
  link_language: 'c',
  dependencies: [stoker_simulated, pipebench_dependencies],
)
test(
  'pipebench',
  find_program('pipebench-test'),
  args: simulated_pipebench,
  suite: 'cuda-sim',
  protocol: 'tap',
  timeout: 180,
)
