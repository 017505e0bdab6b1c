# Built here, because users' scripts run build/bench/train/stoker-train.
module_folder = get_option('prefix') / get_option('libdir') / 'stoker'
mpi_module = []
if have_mpi
  mpi_module = shared_module(
    'stoker-train-mpi',
    '../programs/stoker-train/ranks_mpi.c',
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
  '../programs/stoker-train/budget.c',
  '../programs/stoker-train/eval.c',
  '../programs/stoker-train/export.c',
  '../programs/stoker-train/fit.c',
  '../programs/stoker-train/fit_best.c',
  '../programs/stoker-train/fit_report.c',
  '../programs/stoker-train/fit_setup.c',
  '../programs/stoker-train/folder_lock.c',
  '../programs/stoker-train/labels.c',
  '../programs/stoker-train/launcher.c',
  '../programs/stoker-train/main.c',
  '../programs/stoker-train/metrics.c',
  '../programs/stoker-train/model.c',
  '../programs/stoker-train/options.c',
  '../programs/stoker-train/predict.c',
  '../programs/stoker-train/predict_output.c',
  '../programs/stoker-train/predictor_setting.c',
  '../programs/stoker-train/prepare.c',
  '../programs/stoker-train/prepare_defaults.c',
  '../programs/stoker-train/prepare_warnings.c',
  '../programs/stoker-train/ranks.c',
  '../programs/stoker-train/ranks_files.c',
  '../programs/stoker-train/ranks_job.c',
  '../programs/stoker-train/ranks_report.c',
  '../programs/stoker-train/samples.c',
  '../programs/stoker-train/settings.c',
  '../programs/stoker-train/stored.c',
  '../programs/stoker-train/survey.c',
  '../programs/stoker-train/time.c',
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
  dependencies: [stoker_train, cli_dependencies, cuda_runtime],
  install: true,
  install_rpath: get_option('prefix') / get_option('libdir'),
)
