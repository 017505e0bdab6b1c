pipeline_fixtures = declare_dependency(
  link_with: static_library(
    'pipeline-fixtures',
    files('chain.c', 'chain_build.c', 'fixtures.c'),
    include_directories: internal_include,
    dependencies: cmocka,
  ),
)

wrapped_allocators = []
foreach name : ['malloc', 'calloc', 'realloc', 'strdup', 'posix_memalign']
  wrapped_allocators += '-Wl,--wrap=' + name
endforeach

foreach name, sources : {
  'allocation': files('test_allocation.c'),
  'batches': files('test_batches.c'),
  'contracts': files('test_contracts.c'),
  'differential': files('reference.c', 'reference_batch.c', 'test_differential.c'),
  'iterator': files('test_iterator.c'),
  'order': files('test_order.c'),
  'resume': files('test_resume.c'),
}
  unit_tests += {'pipeline/' + name: sources}
  test_extras += {'pipeline/' + name: [pipeline_fixtures]}
endforeach
test_extras += {
  'pipeline/allocation': [pipeline_fixtures, declare_dependency(link_args: wrapped_allocators)],
}
