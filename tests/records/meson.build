foreach name : ['input', 'pipes', 'shards', 'tar', 'tfrecord']
  unit_tests += {'records/' + name: files('test_@0@.c'.format(name), 'fixtures.c')}
endforeach
