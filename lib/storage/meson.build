# Each folder here adds to storage_sources, and defines stki_storage_NAME for each of its names.
storages = {
  'local': ['local'],
  'remote': ['s3', 'http', 'https'],
}

# Reading and writing files, which the engine does too.
storage_sources = files('fetch.c', 'file.c', 'folder.c', 'outage.c', 'path.c', 'storages.c', 'url.c')
storage_dependencies = [jansson, xxhash]
rows = []
foreach folder, names : storages
  subdir(folder)
  foreach name : names
    rows += 'X(@0@)'.format(name)
  endforeach
endforeach
configure_file(output: 'storage_list.h', configuration: {'STKI_EACH_STORAGE(X)': ' '.join(rows)})

library_dependencies += [storage_dependencies, dependency('zlib')]
library_sources += storage_sources + files(
  'compression.c',
  'input.c',
  'mapping.c',
  'watch.c',
  'zip_archive.c',
  'zip_directory.c',
)

# The definitions travel with the dependency, so that the tests see them too.
libzstd = dependency('libzstd', required: get_option('zstd'))
if libzstd.found()
  library_dependencies += declare_dependency(compile_args: '-DSTKI_WITH_ZSTD', dependencies: libzstd)
endif
libzip = dependency('libzip', required: get_option('zip'))
if libzip.found()
  library_dependencies += declare_dependency(
    compile_args: ['-DSTKI_WITH_ZIP', '-idirafter' + libzip.get_variable('includedir')],
  )
endif
