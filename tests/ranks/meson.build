team_sources = files('team.c', '../../bench/gpu/thread_ranks.c')
unit_tests += {'ranks/ranks': [files('test_ranks.c'), team_sources]}
test_extras += {'ranks/ranks': [train_internal]}

if have_nccl
  test(
    'gpus',
    cmocka_tap,
    args: executable(
      'ranks_gpus',
      'test_gpus.c',
      team_sources,
      link_args: '-Wl,--wrap=nanosleep,--wrap=clock_gettime',
      link_language: 'c',
      dependencies: [test_support, stoker_train_simulated],
    ),
    suite: ['ranks', 'cuda-sim'],
    protocol: 'tap',
    timeout: 300,
  )
  # The bundle's benchmark, which fails unless NCCL leaves both ranks with the same weights.
  simulated_scaling = executable(
    'simulated-scaling',
    files('../../bench/gpu/scaling.c', '../../bench/gpu/thread_ranks.c'),
    link_language: 'c',
    dependencies: stoker_train_simulated,
  )
  test(
    'scaling',
    simulated_scaling,
    args: ['mlp', '8', '2', '2', '0'],
    suite: ['ranks', 'cuda-sim', 'once'],
    timeout: 180,
  )
  nccl_path = environment()
  nccl_path.append('LD_LIBRARY_PATH', cuda_root / 'lib64', cuda_root / 'lib')
  test(
    'nccl_library',
    cmocka_tap,
    args: executable(
      'ranks_nccl_library',
      'test_nccl_library.c',
      dependencies: [cuda_headers, train_internal, test_support, stoker_internal],
    ),
    env: nccl_path,
    suite: ['ranks', 'once'],
    protocol: 'tap',
  )
endif

launch_environment = environment(python_environment)
launch_environment.append('PYTHONPATH', meson.project_source_root() / 'tests/programs')
launch_environment.append('PYTHONPATH', meson.project_source_root() / 'bench/targets')
launch_environment.set('INSTALLED_MPI_MODULE', module_folder / 'stoker-train-mpi.so')
launched_programs = {'STOKER_TRAIN': stoker_train_program, 'MAKE_PHOTOS': make_photos}

# The tests' flags are Open MPI's. Its own threads are not built for ThreadSanitizer.
mpirun = find_program('mpirun', required: false)
if have_mpi and mpirun.found() and get_option('b_sanitize') != 'thread'
  if run_command(mpirun, '--version', check: false).stdout().contains('Open MPI')
    launch_environment.set('MPIRUN', mpirun.full_path())
    launched_programs += {'EXAMPLE_TRAIN_MPI': example_train_mpi, 'MPI_MODULE': mpi_module}
    if have_cuda_training
      launched_programs += {'SIMULATED_STOKER_TRAIN': simulated_stoker_train}
    endif
    if have_nccl
      launch_environment.set('SIMULATES_NCCL', '1')
    endif
  endif
endif

launch_needs = []
foreach name, program : launched_programs
  launch_environment.set(name, program.full_path())
  launch_needs += program
endforeach

foreach name, suite : {'launch': ['ranks'], 'jobs': ['ranks', 'once'], 'hosts': ['ranks', 'once']}
  test(
    name,
    python,
    args: files('test_@0@.py'.format(name)),
    env: launch_environment,
    depends: launch_needs,
    suite: suite,
    protocol: 'tap',
    timeout: 300,
  )
endforeach
