# Parts of the bundle that ../gpu-bundle puts together.
executable(
  'copy-baseline',
  'copy_baseline.c',
  c_args: program_arguments,
  dependencies: [cuda_headers, cuda_runtime],
)
if have_train
  executable(
    'scaling',
    files('scaling.c', 'thread_ranks.c'),
    c_args: program_arguments,
    include_directories: internal_include,
    dependencies: [stoker_train, math, threads],
  )
endif
executable(
  'write-images',
  files('write_images.c', '../programs/common/system.c', '../programs/common/terminal.c', '../programs/pipebench/synthetic.c'),
  c_args: program_arguments,
  include_directories: internal_include,
  dependencies: [stoker, pipebench_dependencies],
)
if have_train
  executable('model-shapes', 'model_shapes.c', c_args: program_arguments, dependencies: stoker_train)
endif
