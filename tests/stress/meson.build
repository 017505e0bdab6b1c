failing = [
  'malloc', 'calloc', 'realloc', 'strdup', 'posix_memalign',
  'open64', 'fstat64', 'read', 'pread64', 'opendir', 'readdir64', 'mmap64',
]
fail_each = executable(
  'fail_each',
  files('fail_each.c', 'reading.c'),
  link_args: '-Wl,--wrap=' + ',--wrap='.join(failing),
  dependencies: stoker_internal,
)
soak = executable('soak', files('reading.c', 'soak.c'), dependencies: [stoker, xxhash])

test(
  'stress',
  python,
  args: files('test_stress.py'),
  env: python_environment + {
    'PYTHONPATH': python_environment['PYTHONPATH'] + ':' + meson.current_source_dir() / '../programs',
    'PIPEBENCH': pipebench.full_path(),
    'MAKE_PHOTOS': make_photos.full_path(),
    'FAIL_EACH': fail_each.full_path(),
    'SOAK': soak.full_path(),
  },
  depends: [pipebench, make_photos, fail_each, soak],
  suite: 'stress',
  protocol: 'tap',
  timeout: 300,
)
