far_sources = files('../records/fixtures.c', 'data_sets.c', 'far.c')
unit_tests += {
  'storage/ahead': [files('../pipeline/virtual_time.c', 'test_ahead.c'), far_sources],
  'storage/formats': [files('test_formats.c'), far_sources],
  'storage/parquet': [files('parquet_writer.c', 'test_parquet.c'), far_sources],
  'storage/ranges': [files('test_ranges.c'), far_sources],
}
# With these, the linker puts the virtual clock under the library.
test_extras += {'storage/ahead': test_extras['pipeline/tuning']}
