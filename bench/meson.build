# The programs see only the public headers of the library, and each other's.
program_arguments = ['-Wconversion']

cli_sources = files(
  'cli/consumer.c',
  'cli/data_flags.c',
  'cli/feed.c',
  'cli/flags.c',
  'cli/json.c',
  'cli/recipe.c',
  'cli/recipe_images.c',
  'cli/system.c',
  'cli/terminal.c',
)

pipebench_sources = files(
  'pipebench/check.c',
  'pipebench/check_report.c',
  'pipebench/main.c',
  'pipebench/npy.c',
  'pipebench/peek.c',
  'pipebench/report.c',
  'pipebench/run.c',
  'pipebench/synthetic.c',
)

pipebench = executable(
  'pipebench',
  cli_sources,
  pipebench_sources,
  c_args: program_arguments,
  include_directories: internal_include,
  dependencies: [stoker, math, jpeg, xxhash, dependency('zlib')],
  install: true,
  install_rpath: get_option('prefix') / get_option('libdir'),
)
