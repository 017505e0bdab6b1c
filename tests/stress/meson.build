failing = [
  'malloc', 'calloc', 'realloc', 'strdup', 'posix_memalign',
  'open64', 'fstat64', 'read', 'pread64', 'opendir', 'readdir64', 'mmap64',
  'stki_object_submit',
]
fail_each = executable(
  'fail_each',
  files('fail_each.c', 'reading.c'),
  c_args: have_train ? '-DWITH_TRAIN' : [],
  link_args: '-Wl,--wrap=' + ',--wrap='.join(failing),
  dependencies: [have_train ? train_internal : [], stoker_internal],
)
soak = executable('soak', files('reading.c', 'soak.c'), dependencies: [stoker, xxhash])

stress_paths = [python_environment['PYTHONPATH']]
foreach folder : ['../programs', '../storage']
  stress_paths += meson.current_source_dir() / folder
endforeach
stress_tests = {'stress': []} + (have_remote ? {'bucket': []} : {})
# A sanitizer or an emulator needs far more addresses than the cap allows.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  stress_tests += {'limits': ['once']}
endif
foreach name, suites : stress_tests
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
      'STOKER_TRAIN': have_train ? stoker_train_program.full_path() : '',
    },
    depends: [pipebench, make_photos, fail_each, soak] + (have_train ? [stoker_train_program] : []),
    suite: ['stress'] + suites,
    protocol: 'tap',
    timeout: 300,
  )
endforeach
