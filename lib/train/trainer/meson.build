train_sources += files(
  'bundle.c',
  'checkpoint.c',
  'evaluate.c',
  'export.c',
  'join.c',
  'predictor.c',
  'reading.c',
  'resume.c',
  'safetensors_read.c',
  'safetensors_write.c',
  'solver.c',
  'stored_model.c',
  'trainer.c',
  'weights.c',
)
train_dependencies += [jansson, xxhash]
