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
compare_devices = find_program('compare-devices')
gpu_samples = custom_target(
  input: '../../tests/fuzz/corpus/parquet/snappy',
  output: 'samples',
  command: [find_program('write-samples'), '@OUTPUT@', '@INPUT@'],
)
write_images = executable('write-images', 'write_images.c', c_args: program_arguments, dependencies: jpeg)
if have_train
  model_shapes = executable('model-shapes', 'model_shapes.c', c_args: program_arguments, dependencies: stoker_train)
endif
