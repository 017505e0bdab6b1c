# The project's own scripts, run on stand-ins for the programs that they call.
foreach name : ['bundle', 'comparison', 'setup', 'skips']
  test(
    name,
    python,
    args: files('test_@0@.py'.format(name)),
    env: python_environment,
    suite: ['scripts', 'once'],
    protocol: 'tap',
    timeout: 600,
  )
endforeach

if have_train and have_cuda_training and have_nccl
  rehearsed = {
    'copy-baseline': executable(
      'simulated-copy-baseline',
      files('../../bench/gpu/copy_baseline.c'),
      link_language: 'c',
      dependencies: [cuda_headers, stoker_simulated],
    ),
    'model-shapes': model_shapes,
    'pipebench': simulated_pipebench,
    'samples': gpu_samples,
    'scaling': simulated_scaling,
    'stoker-train': simulated_stoker_train,
    'write-images': write_images,
  }
  rehearsal_environment = environment(python_environment)
  rehearsal_needs = []
  foreach name, program : rehearsed
    rehearsal_environment.set(name.underscorify().to_upper(), program.full_path())
    rehearsal_needs += program
  endforeach
  test(
    'rehearsal',
    python,
    args: files('test_rehearsal.py'),
    env: rehearsal_environment,
    depends: rehearsal_needs,
    suite: ['scripts', 'once'],
    protocol: 'tap',
    timeout: 600,
  )
endif
