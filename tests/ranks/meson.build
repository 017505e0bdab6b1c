team_sources = files('team.c', '../../bench/gpu/thread_ranks.c')
unit_tests += {'ranks/ranks': [files('test_ranks.c'), team_sources]}
test_extras += {'ranks/ranks': [train_internal]}

launch_environment = environment(python_environment)
launch_environment.append('PYTHONPATH', meson.project_source_root() / 'tests/programs')
launch_environment.set('INSTALLED_MPI_MODULE', module_folder / 'stoker-train-mpi.so')
launched_programs = {'STOKER_TRAIN': stoker_train_program, 'MAKE_PHOTOS': make_photos}

# The tests' flags are Open MPI's. Its own threads are not built for ThreadSanitizer.
mpirun = find_program('mpirun', required: false)
if have_mpi and mpirun.found() and get_option('b_sanitize') != 'thread'
  if run_command(mpirun, '--version', check: false).stdout().contains('Open MPI')
    launch_environment.set('MPIRUN', mpirun.full_path())
    launched_programs += {'EXAMPLE_TRAIN_MPI': example_train_mpi}
  endif
endif

launch_needs = []
foreach name, program : launched_programs
  launch_environment.set(name, program.full_path())
  launch_needs += program
endforeach

foreach name, suite : {'launch': ['ranks'], 'jobs': ['ranks', 'once']}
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
