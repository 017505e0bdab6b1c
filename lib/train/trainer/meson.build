train_sources += files(
  'bundle.c',
  'checkpoint.c',
  'evaluate.c',
  'export.c',
  'join.c',
  'resume.c',
  'safetensors_read.c',
  'safetensors_write.c',
  'solver.c',
  'trainer.c',
  'weights.c',
)
train_dependencies += [jansson, xxhash]
