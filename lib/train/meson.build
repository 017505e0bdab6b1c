subdir('cpu')
subdir('cuda')
subdir('net')
subdir('ranks')
subdir('trainer')

# Compiled once, for the installed libraries and for the tests, which also call hidden functions.
train_internal_library = static_library(
  'stoker-train-internal',
  train_sources,
  c_args: train_arguments,
  include_directories: internal_include,
  dependencies: train_dependencies,
  link_whole: train_parts,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
# A test links this before stoker_internal, which has lib/base.
train_core = declare_dependency(
  link_with: train_internal_library,
  dependencies: train_dependencies,
)
train_internal = declare_dependency(sources: train_cuda_objects, dependencies: train_core)

# libstoker hides what it has of lib/, so the engine has copies in an archive that exports nothing.
train_base_sources = storage_sources + files(have_cuda ? '../device/cuda.c' : '../device/no_cuda.c')
train_base_sources += json_load_source
foreach name : ['arena', 'budget', 'cpu', 'error', 'grow', 'library', 'options', 'parallel', 'span', 'thread']
  train_base_sources += files('../base' / name + '.c')
endforeach
train_base_library = static_library(
  'stoker-train-base',
  train_base_sources,
  dependencies: [cuda_headers, jansson, storage_dependencies],
  include_directories: internal_include,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

libstoker_train = library(
  'stoker-train',
  train_cuda_objects,
  objects: train_internal_library.extract_all_objects(recursive: true),
  link_with: [train_base_library, libstoker],
  dependencies: [train_dependencies, cuda_runtime],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'stoker-train.map',
  link_depends: 'stoker-train.map',
  soversion: '1',
  install: true,
  install_rpath: '$ORIGIN',
)
stoker_train = declare_dependency(link_with: libstoker_train, dependencies: stoker)
meson.override_dependency('stoker-train', stoker_train)
