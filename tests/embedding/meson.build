# Stoker as other projects use it.
test(
  'subproject',
  python,
  args: files('test_subproject.py'),
  env: python_environment,
  suite: ['embedding', 'once'],
  protocol: 'tap',
  timeout: 600,
)

if get_option('default_library') == 'both' and get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  installed = [libstoker, libstoker.get_static_lib(), pipebench]
  if have_train
    installed += [libstoker_train, libstoker_train.get_static_lib(), stoker_train_program]
  endif
  test(
    'installed',
    python,
    args: files('test_installed.py'),
    env: python_environment + {
      'BUILD': meson.project_build_root(),
      'PREFIX': get_option('prefix'),
    } + (have_cuda ? {'NVCC': nvcc.full_path()} : {}),
    depends: installed,
    suite: ['embedding', 'once'],
    protocol: 'tap',
    timeout: 300,
  )
endif
