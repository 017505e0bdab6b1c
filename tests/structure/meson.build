# The suite `once` holds checks of the sources and not of a build, so CI runs them only once.
if get_option('default_library') != 'static' and get_option('b_sanitize') == 'none'
  shared_stoker = libstoker
  if get_option('default_library') == 'both'
    shared_stoker = libstoker.get_shared_lib()
  endif
  test(
    'structure',
    python,
    args: files('test_structure.py'),
    env: python_environment + {'LIBSTOKER': shared_stoker.full_path()},
    depends: shared_stoker,
    suite: ['structure', 'once'],
    protocol: 'tap',
    timeout: 180,
  )
endif
