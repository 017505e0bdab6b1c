module_folder = get_option('prefix') / get_option('libdir') / 'stoker'
mpi_module = []
if have_mpi
  mpi_module = shared_module(
    'stoker-train-mpi',
    'ranks_mpi.c',
    name_prefix: '',
    c_args: program_arguments,
    include_directories: internal_include,
    dependencies: mpi,
    gnu_symbol_visibility: 'hidden',
    install: true,
    install_dir: module_folder,
  )
endif

stoker_train_sources = files(
  'budget.c',
  'eval.c',
  'fit.c',
  'fit_report.c',
  'fit_setup.c',
  'main.c',
  'model.c',
  'options.c',
  'ranks.c',
  'ranks_job.c',
  'ranks_report.c',
  'samples.c',
  'settings.c',
  'time.c',
)
stoker_train_program = executable(
  'stoker-train',
  cli_sources,
  stoker_train_sources,
  gpu_object,
  c_args: [
    program_arguments,
    '-DHAS_MPI=@0@'.format(have_mpi.to_int()),
    '-DMODULE_FOLDER="@0@"'.format(module_folder),
  ],
  # So that building the program builds its module.
  link_depends: mpi_module,
  include_directories: internal_include,
  dependencies: [stoker_train, math, xxhash, cuda_runtime, cc.find_library('dl')],
  install: true,
  install_rpath: get_option('prefix') / get_option('libdir'),
)
