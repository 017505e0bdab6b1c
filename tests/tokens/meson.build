foreach name : ['blend', 'by_sample', 'files', 'packing']
  unit_tests += {'tokens/' + name: files('test_@0@.c'.format(name), 'rows.c')}
endforeach
