foreach name : ['checkpoints', 'predictor', 'solvers', 'trainer']
  unit_tests += {'trainer/' + name: files('test_@0@.c'.format(name), 'fixtures.c')}
  test_extras += {'trainer/' + name: [train_internal]}
endforeach
failing_allocators = declare_dependency(link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc')
test_extras += {'trainer/predictor': [train_internal, failing_allocators]}
