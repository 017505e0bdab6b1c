# tests/programs runs these.
example_trainer = executable('trainer', 'trainer.c', dependencies: stoker)
example_custom_source = executable('custom_source', 'custom_source.c', dependencies: stoker)
example_plugin = shared_module('plugin', 'plugin.c', name_prefix: '', dependencies: [stoker, math])

cuda_trainer_source = files('cuda_trainer.cu')
if have_cuda
  cuda_trainer = executable(
    'cuda_trainer',
    custom_target(
      input: cuda_trainer_source,
      output: 'cuda_trainer.o',
      depfile: 'cuda_trainer.d',
      command: nvcc_command,
    ),
    link_language: 'c',
    dependencies: [stoker, cuda_runtime],
  )
  test('cuda_trainer', cuda_trainer, suite: 'cuda-hardware')
endif

if have_train
  example_predict = executable('predict', 'predict.c', dependencies: stoker_train)
  example_train_images = executable('train_images', 'train_images.c', dependencies: stoker_train)
  example_train_text = executable('train_text', 'train_text.c', dependencies: stoker_train)
endif
if have_mpi
  example_train_mpi = executable('train_mpi', 'train_mpi.c', dependencies: [stoker_train, mpi])
endif
