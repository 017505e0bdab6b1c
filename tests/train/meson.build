net_cases_library = static_library(
  'net-cases',
  files('cases.c', 'reference.c', 'rig.c'),
  include_directories: internal_include,
  dependencies: cmocka,
)
net_cases = declare_dependency(link_with: net_cases_library, dependencies: train_internal)

foreach name : ['graph', 'kernels', 'layers', 'passes', 'resources']
  unit_tests += {'train/' + name: files('test_' + name + '.c')}
  test_extras += {'train/' + name: [net_cases]}
endforeach
unit_tests += {'train/models': files('test_models.c', '../../bench/gpu/thread_ranks.c')}
test_extras += {'train/models': [net_cases]}
counted_allocators = declare_dependency(
  link_args: [
    '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign',
    '-Wl,--wrap=stki_cgroup_memory',
  ],
)
test_extras += {'train/resources': [net_cases, counted_allocators]}

blas_test = executable(
  'train_blas',
  'test_blas.c',
  link_args: '-Wl,--wrap=cblas_sgemm',
  dependencies: [net_cases, test_support, stoker_internal],
)
foreach build : ['openmp', 'pthread', 'serial']
  test(
    'blas-' + build,
    find_program('with-openblas'),
    args: [build, cmocka_tap.full_path(), blas_test],
    suite: 'train',
    protocol: 'tap',
    timeout: 180,
  )
endforeach
