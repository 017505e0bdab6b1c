unit_tests += {
  'base/random': files('test_random.c'),
  'base/system': files('test_system.c'),
}
