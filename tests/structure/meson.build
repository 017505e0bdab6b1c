# The suite `once` holds checks of the sources and not of a build, so CI runs them only once.
if get_option('default_library') != 'static' and get_option('b_sanitize') == 'none'
  checked_libraries = {'LIBSTOKER': libstoker}
  if have_train
    checked_libraries += {'LIBSTOKER_TRAIN': libstoker_train}
  endif
  shared_libraries = []
  structure_environment = environment(python_environment)
  foreach name, built : checked_libraries
    shared = get_option('default_library') == 'both' ? built.get_shared_lib() : built
    shared_libraries += shared
    structure_environment.set(name, shared.full_path())
  endforeach
  test(
    'structure',
    python,
    args: files('test_structure.py'),
    env: structure_environment,
    depends: shared_libraries,
    suite: ['structure', 'once'],
    protocol: 'tap',
    timeout: 180,
  )
endif

foreach name : ['docs', 'includes']
  test(
    name,
    python,
    args: files('test_@0@.py'.format(name)),
    env: python_environment,
    suite: ['structure', 'once'],
    protocol: 'tap',
    timeout: 180,
  )
endforeach
