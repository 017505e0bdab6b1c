# The programs see only the public headers of the library, lib/wording, and each other's.
program_arguments = ['-Wconversion']

cli_sources = wording_sources + files(
  'programs/common/consumer.c',
  'programs/common/data_flags.c',
  'programs/common/descriptions.c',
  'programs/common/feed.c',
  'programs/common/flags.c',
  'programs/common/json.c',
  'programs/common/measurement.c',
  'programs/common/outputs.c',
  'programs/common/pipeline_file.c',
  'programs/common/pipeline_fixed.c',
  'programs/common/plugins.c',
  'programs/common/program.c',
  'programs/common/recipe.c',
  'programs/common/recipe_fields.c',
  'programs/common/recipe_tokens.c',
  'programs/common/recipe_values.c',
  'programs/common/report.c',
  'programs/common/report_json.c',
  'programs/common/seeking.c',
  'programs/common/report_wording.c',
  'programs/common/stages.c',
  'programs/common/system.c',
  'programs/common/terminal.c',
)

pipebench_sources = files(
  'programs/pipebench/check.c',
  'programs/pipebench/check_report.c',
  'programs/pipebench/describe.c',
  'programs/pipebench/main.c',
  'programs/pipebench/npy.c',
  'programs/pipebench/page.c',
  'programs/pipebench/pack.c',
  'programs/pipebench/pack_database.c',
  'programs/pipebench/pack_datums.c',
  'programs/pipebench/pack_jpeg.c',
  'programs/pipebench/pack_tokens.c',
  'programs/pipebench/peek.c',
  'programs/pipebench/peek_tokens.c',
  'programs/pipebench/run.c',
  'programs/pipebench/sheet.c',
  'programs/pipebench/synthetic.c',
  'programs/pipebench/tune.c',
  'programs/pipebench/tune_report.c',
)

gpu_source = files('programs/common/gpu.cu')
gpu_object = files('programs/common/no_gpu.c')
if have_cuda
  gpu_object = custom_target(
    input: gpu_source,
    output: 'gpu.o',
    depfile: 'gpu.d',
    command: nvcc_command,
  )
endif

cli_dependencies = [math, jansson, utf8proc, xxhash, cc.find_library('dl')]
pipebench_dependencies = [cli_dependencies, jpeg, lmdb, dependency('zlib')]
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
foreach name : ['bare_decode', 'from_memory', 'token_rows']
  executable(
    name,
    'targets' / name + '.c',
    files('programs/common/system.c', 'programs/common/terminal.c'),
    figures_source,
    c_args: program_arguments,
    include_directories: internal_include,
    dependencies: [stoker, math, jpeg, utf8proc],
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
  # For bench/targets/arm.
  executable(
    'kernel_work',
    'targets/kernel_work.c',
    c_args: program_arguments,
    dependencies: [train_internal, stoker_internal],
  )
endif

# A page is made from what its program prints, so that must be able to run here.
if not meson.is_cross_build() and get_option('b_sanitize') == 'none'
  foreach program : have_train ? [pipebench, stoker_train_program] : [pipebench]
    custom_target(
      output: program.name() + '.1',
      command: [find_program('programs/common/manual-page'), program],
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man1',
    )
  endforeach
endif
