list_index = executable('list_index', 'list_index.c', dependencies: stoker_internal)

compat_programs = {'PIPEBENCH': pipebench, 'MAKE_PHOTOS': make_photos, 'LIST_INDEX': list_index}
if have_train
  compat_programs += {'STOKER_TRAIN': stoker_train_program}
endif
compat_suites = {'stored': ['compat']}
# The interface is that of the shared libraries, which tests/structure has picked out.
if is_variable('shared_libraries') and not meson.is_cross_build()
  compat_suites += {'interface': ['compat', 'once']}
  foreach name, built : checked_libraries
    compat_programs += {
      name: get_option('default_library') == 'both' ? built.get_shared_lib() : built,
    }
  endforeach
endif

compat_environment = environment(python_environment)
compat_environment.append('PYTHONPATH', meson.current_source_dir() / '../programs')
compat_built = []
foreach name, built : compat_programs
  compat_environment.set(name, built.full_path())
  compat_built += built
endforeach

foreach feature, is_built : {'HAS_REMOTE': have_remote, 'HAS_ZIP': libzip.found()}
  if is_built
    compat_environment.set(feature, '1')
  endif
endforeach
if have_python
  compat_environment.set('PACKAGE_PYTHON', package_python.full_path())
  compat_environment.append('PYTHONPATH', package_root)
  compat_built += python_package
endif

foreach name, suites : compat_suites
  test(
    name,
    python,
    args: files('test_@0@.py'.format(name)),
    env: compat_environment,
    depends: compat_built,
    suite: suites,
    protocol: 'tap',
    timeout: 180,
  )
endforeach
