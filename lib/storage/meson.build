# Each is a folder here that adds to storage_sources, and defines stki_storage_NAME.
storages = [
  'local',
]

# Reading and writing files, which the engine does too.
storage_sources = files('fetch.c', 'file.c', 'folder.c', 'path.c', 'storages.c')
rows = []
foreach name : storages
  subdir(name)
  rows += 'X(@0@)'.format(name)
endforeach
configure_file(output: 'storage_list.h', configuration: {'STKI_EACH_STORAGE(X)': ' '.join(rows)})

library_dependencies += dependency('zlib')
library_sources += storage_sources + files(
  'compression.c',
  'input.c',
  'mapping.c',
  'watch.c',
  'zip_archive.c',
)

# The definitions travel with the dependency, so that the tests see them too.
foreach feature, name : {'zip': 'minizip', 'zstd': 'libzstd'}
  unpacker = dependency(name, required: get_option(feature), include_type: 'system')
  if unpacker.found()
    library_dependencies += declare_dependency(
      compile_args: '-DSTKI_WITH_' + feature.to_upper(),
      dependencies: unpacker,
    )
  endif
endforeach
