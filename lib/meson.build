subdir('base')
subdir('device')
subdir('storage')
subdir('text')

foreach name : ['stoker-config.cmake', 'stoker-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {
      'includedir': get_option('prefix') / get_option('includedir'),
      'version': meson.project_version(),
    },
    install_dir: get_option('libdir') / 'cmake/Stoker',
  )
endforeach
