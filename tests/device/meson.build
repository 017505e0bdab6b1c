unit_tests += {'device/export': files('test_export.c')}
