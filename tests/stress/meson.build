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

stress_paths = [python_environment['PYTHONPATH']]
foreach folder : ['../programs', '../storage']
  stress_paths += meson.current_source_dir() / folder
endforeach
foreach name : ['stress'] + (have_remote ? ['bucket'] : [])
  test(
    name,
    python,
    args: files('test_@0@.py'.format(name)),
    env: python_environment + {
      'PYTHONPATH': ':'.join(stress_paths),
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
endforeach
