foreach name : ['checkpoints', 'solvers', 'trainer']
  unit_tests += {'trainer/' + name: files('test_@0@.c'.format(name), 'fixtures.c')}
  test_extras += {'trainer/' + name: [train_internal]}
endforeach
