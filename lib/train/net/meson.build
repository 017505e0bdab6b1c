train_sources += files(
  'bind.c',
  'describe.c',
  'ends.c',
  'graph.c',
  'layers.c',
  'memory.c',
  'models.c',
  'numbers.c',
  'pass.c',
  'plan.c',
  'tensors.c',
)
