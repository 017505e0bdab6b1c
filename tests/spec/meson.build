foreach name : ['complete', 'files', 'mistakes', 'registry', 'rename_cast', 'zip']
  unit_tests += {'spec/' + name: files('fixtures.c', 'test_' + name + '.c')}
endforeach
test_extras += {
  'spec/mistakes': declare_dependency(link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc'),
}
