far_sources = files('../records/fixtures.c', 'data_sets.c', 'far.c')
unit_tests += {
  'storage/ahead': [files('../pipeline/virtual_time.c', 'test_ahead.c'), far_sources],
  'storage/formats': [files('test_formats.c'), far_sources],
  'storage/parquet': [files('parquet_writer.c', 'test_parquet.c'), far_sources],
  'storage/ranges': [files('test_ranges.c'), far_sources],
}
# With these, the linker puts the virtual clock under the library.
test_extras += {'storage/ahead': test_extras['pipeline/tuning']}

if have_remote
  unit_tests += {'storage/protocol': files('test_protocol.c')}
  remote_host = executable(
    'remote_host',
    'host.c',
    include_directories: public_include,
    dependencies: cc.find_library('dl'),
  )
  remote_environment = python_environment + {
    'PYTHONPATH': python_environment['PYTHONPATH'] + ':' + meson.current_source_dir() / '../programs',
    'PIPEBENCH': pipebench.full_path(),
    'MAKE_PHOTOS': make_photos.full_path(),
    'FAIL_EACH': fail_each.full_path(),
    'REMOTE_HOST': remote_host.full_path(),
    'LIBSTOKER': libstoker.full_path(),
  }
  test(
    'remote',
    python,
    args: files('test_remote.py'),
    env: remote_environment,
    depends: [pipebench, make_photos, fail_each, remote_host],
    suite: 'storage',
    protocol: 'tap',
    timeout: 400,
  )
endif
