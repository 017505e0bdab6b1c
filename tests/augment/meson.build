augment_fixtures = files(
  'fixtures.c',
  '../images/chains.c',
  '../images/harness.c',
  '../spec/fixtures.c',
)

unit_tests += {
  'augment/batches': files('test_batches.c') + augment_fixtures,
  'augment/draws': files('test_draws.c') + augment_fixtures,
  'augment/following': files('test_following.c') + augment_fixtures,
  'augment/kernels': files('test_kernels.c'),
  'augment/operations': files('test_operations.c') + augment_fixtures,
}
unthreaded_tests += ['augment/kernels']
