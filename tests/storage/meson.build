foreach name : ['formats', 'ranges']
  unit_tests += {
    'storage/' + name: files(
      'test_@0@.c'.format(name),
      'data_sets.c',
      'far.c',
      '../records/fixtures.c',
    ),
  }
endforeach
