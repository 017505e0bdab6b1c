combination_sources = far_sources + files(
  '../storage/parquet_writer.c',
  'corpus.c',
  'library.c',
  'own_stages.c',
  'sample.c',
  'scratch.c',
)
unit_tests += {
  'combinations/pairs': combination_sources + files('test_pairs.c'),
  'combinations/pipelines': combination_sources + files(
    'generate.c',
    'reference_alone.c',
    'reference_batch.c',
    'reference_fields.c',
    'reference_order.c',
    'reference_pack.c',
    'reference_samples.c',
    'reference_tree.c',
    'templates.c',
    'test_pipelines.c',
  ),
}
test_extras += {'combinations/pairs': [lmdb], 'combinations/pipelines': [lmdb]}
