foreach name : ['shards', 'sheets']
  unit_tests += {
    'fields/@0@_fields'.format(name): [
      files('test_@0@.c'.format(name), '../text/render.c'),
      far_sources,
    ],
  }
endforeach
