unit_tests += {
  'images/also': files('test_also.c', 'harness.c'),
  'images/augment': files('test_augment.c', 'harness.c', 'model.c'),
  'images/direct': files('test_direct.c', 'harness.c', 'routes.c'),
  'images/draws': files('test_draws.c', 'harness.c'),
  'images/formats': files('test_formats.c', 'harness.c'),
  'images/jpeg': files('test_jpeg.c', 'harness.c'),
  'images/json': files('test_json.c', '../spec/fixtures.c'),
  'images/kernels': files('test_kernels.c'),
  'images/pinned': files('test_pinned.c', 'harness.c'),
  'images/png': files('test_png.c', 'harness.c'),
  'images/seek': files('test_seek.c', 'harness.c'),
}
