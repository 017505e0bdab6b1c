unit_tests += {
  'base/hash_table': files('test_hash_table.c'),
  'base/random': files('test_random.c'),
  'base/system': files('test_system.c'),
}
