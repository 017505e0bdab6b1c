# The programs see only the public headers of the library, and each other's.
program_arguments = ['-Wconversion']

cli_sources = files(
  'cli/consumer.c',
  'cli/data_flags.c',
  'cli/feed.c',
  'cli/flags.c',
  'cli/json.c',
  'cli/measurement.c',
  'cli/recipe.c',
  'cli/recipe_images.c',
  'cli/report.c',
  'cli/report_json.c',
  'cli/seeking.c',
  'cli/report_wording.c',
  'cli/system.c',
  'cli/terminal.c',
)

pipebench_sources = files(
  'pipebench/charts.c',
  'pipebench/check.c',
  'pipebench/check_report.c',
  'pipebench/html.c',
  'pipebench/main.c',
  'pipebench/npy.c',
  'pipebench/page.c',
  'pipebench/pack.c',
  'pipebench/pack_database.c',
  'pipebench/pack_datums.c',
  'pipebench/pack_jpeg.c',
  'pipebench/peek.c',
  'pipebench/run.c',
  'pipebench/search.c',
  'pipebench/synthetic.c',
  'pipebench/timeline.c',
  'pipebench/tune.c',
  'pipebench/tune_report.c',
)

gpu_source = files('cli/gpu.cu')
gpu_object = files('cli/no_gpu.c')
if have_cuda
  gpu_object = custom_target(
    input: gpu_source,
    output: 'gpu.o',
    depfile: 'gpu.d',
    command: nvcc_command,
  )
endif

pipebench_dependencies = [math, jpeg, lmdb, xxhash, dependency('zlib')]
pipebench = executable(
  'pipebench',
  cli_sources,
  pipebench_sources,
  gpu_object,
  c_args: program_arguments,
  include_directories: internal_include,
  dependencies: [stoker, pipebench_dependencies, cuda_runtime],
  install: true,
  install_rpath: get_option('prefix') / get_option('libdir'),
)

# What bench/targets/run measures against, and with.
foreach name : ['bare_decode', 'from_memory']
  executable(
    name,
    'targets' / name + '.c',
    files('cli/system.c', 'cli/terminal.c'),
    c_args: program_arguments,
    include_directories: internal_include,
    dependencies: [stoker, math, jpeg],
  )
endforeach

shared_module('lock_time', 'targets/lock_time.c', dependencies: [threads, cc.find_library('dl')])

# What bench/peers/compare runs.
executable(
  'stoker_loader',
  'peers/stoker_loader.c',
  gpu_object,
  objects: pipebench.extract_objects(cli_sources),
  c_args: program_arguments,
  include_directories: internal_include,
  dependencies: [stoker, pipebench_dependencies, cuda_runtime],
)

if have_cuda
  subdir('gpu')
endif

if have_train
  subdir('train')
  # For bench/targets/solvers. It calls the kernels, which the library hides.
  executable(
    'solver_pass',
    'targets/solver_pass.c',
    c_args: [program_arguments, '-fno-math-errno'],
    dependencies: [train_internal, stoker_internal],
  )
endif

# A page is made from what its program prints, so that must be able to run here.
if not meson.is_cross_build() and get_option('b_sanitize') == 'none'
  foreach program : have_train ? [pipebench, stoker_train_program] : [pipebench]
    custom_target(
      output: program.name() + '.1',
      command: [find_program('cli/manual-page'), program],
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man1',
    )
  endforeach
endif
