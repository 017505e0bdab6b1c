# What lets other projects find the installed libraries: files for pkg-config and for CMake.
pkgconfig = import('pkgconfig')

packages = [['stoker', libstoker, 'Data loading that keeps trainers fed', []]]
if have_train
  packages += [
    ['stoker-train', libstoker_train, 'Neural nets that train on batches from Stoker', 'stoker'],
  ]
endif

# `pkg-config --static` only adds flags, and a linker prefers the shared library beside an archive.
# So NAME.pc puts a folder of nothing but archives ahead of libNAME.pc, which has the usual flags.
archive_folder = 'stoker/static'
have_archives = get_option('default_library') != 'shared'
foreach package : packages
  name = package[0]
  pkgconfig.generate(package[1], name: 'lib' + name, description: package[2], requires: package[3])
  pkgconfig.generate(
    name: name,
    description: package[2],
    requires: 'lib' + name,
    libraries_private: have_archives ? '-L${libdir}' / archive_folder : [],
  )
  if have_archives
    install_symlink(
      'lib@0@.a'.format(name),
      pointing_to: '../../lib@0@.a'.format(name),
      install_dir: get_option('libdir') / archive_folder,
      install_tag: 'devel',
    )
  endif
endforeach

foreach name : ['stoker-config.cmake', 'stoker-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {
      'includedir': get_option('prefix') / get_option('includedir'),
      'version': meson.project_version(),
    },
    install_dir: get_option('libdir') / 'cmake/Stoker',
    install_tag: 'devel',
  )
endforeach
