pipeline_fixtures = declare_dependency(
  link_with: static_library(
    'pipeline-fixtures',
    files('chain.c', 'chain_build.c', 'fixtures.c'),
    include_directories: internal_include,
    dependencies: cmocka,
  ),
)

foreach name, sources : {
  'allocation': files('test_allocation.c'),
  'batches': files('test_batches.c'),
  'contracts': files('test_contracts.c'),
  'differential': files('reference.c', 'reference_batch.c', 'test_differential.c'),
  'epochs': files('test_epochs.c'),
  'iterator': files('test_iterator.c'),
  'memory': files('test_memory.c'),
  'order': files('test_order.c'),
  'resume': files('test_resume.c'),
  'strips': files('test_strips.c'),
}
  unit_tests += {'pipeline/' + name: sources}
  test_extras += {'pipeline/' + name: [pipeline_fixtures]}
endforeach

# Tests that stand between the library and these functions.
wrapped = {
  'allocation': ['malloc', 'calloc', 'realloc', 'posix_memalign', 'strdup'],
  'memory': ['malloc', 'calloc', 'realloc', 'posix_memalign', 'free'],
}
foreach name : ['advice', 'trace', 'tuning', 'verdicts']
  unit_tests += {'pipeline/' + name: files('planted.c', 'virtual_time.c', 'test_' + name + '.c')}
  wrapped += {
    name: [
      'clock_gettime',
      'getrusage',
      'open64',
      'pthread_cond_broadcast',
      'pthread_cond_signal',
      'pthread_cond_timedwait',
      'pthread_cond_wait',
      'pthread_create',
      'pthread_join',
    ],
  }
endforeach
foreach name, functions : wrapped
  wrapping = declare_dependency(link_args: '-Wl,--wrap=' + ',--wrap='.join(functions))
  test_extras += {'pipeline/' + name: [pipeline_fixtures, wrapping]}
endforeach
