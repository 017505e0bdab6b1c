unit_tests += {
  'cache/images': files('test_images.c', '../images/harness.c'),
  'cache/read_ahead': files('test_read_ahead.c', '../records/fixtures.c'),
  'cache/stage': files('test_stage.c'),
}
test_extras += {'cache/read_ahead': [lmdb], 'cache/stage': [pipeline_fixtures]}
