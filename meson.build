project(
  'stoker',
  'c',
  version: '1.1.0',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=release', 'default_library=both'],
)

cc = meson.get_compiler('c')

# Contraction into fused multiply-adds would make the output bytes depend on the CPU.
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-ffp-contract=off',
  '-Wshadow',
  '-Wvla',
  '-Wmissing-prototypes',
  '-Wstrict-prototypes',
  language: 'c',
)

# Before 1.8.5, meson gives a subproject the build type of its parent, which by default is not
# optimised. Flags in CFLAGS or c_args come later on the command line, so they still win.
inherits_level = meson.is_subproject() and meson.version().version_compare('<1.8.5')
if inherits_level and get_option('optimize_subproject') and get_option('optimization') == '0'
  add_project_arguments('-O3', language: 'c')
endif

public_include = include_directories('include')
# Internal headers are named from the root, as in "lib/base/error.h".
internal_include = include_directories('.', 'include')

threads = dependency('threads')
math = cc.find_library('m')
jpeg = dependency('libjpeg')
# Only `pipebench pack` and tests write with it. A later release may write what Stoker cannot read.
lmdb = dependency('lmdb', version: ['>=0.9.14', '<1.1'])
jansson = dependency('jansson', version: '>=2.11')
xxhash = dependency('libxxhash', version: '>=0.8')

# Each folder adds to these.
library_sources = []
library_arguments = ['-DSTKI_VERSION="@0@"'.format(meson.project_version()), '-Wconversion']
library_dependencies = [threads, math, jpeg, xxhash]

subdir('include')
subdir('lib')
subdir('kernels')
subdir('pipeline')

# Compiled once, for the installed libraries and for the tests, which also call hidden functions.
internal_library = static_library(
  'stoker-internal',
  library_sources,
  c_args: library_arguments,
  include_directories: internal_include,
  dependencies: library_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
# The CUDA runtime and the kernels stay apart, so that tests can link a simulator in their place.
stoker_core = declare_dependency(
  link_with: internal_library,
  include_directories: internal_include,
  dependencies: library_dependencies,
)
stoker_internal = declare_dependency(
  sources: cuda_objects,
  dependencies: [stoker_core, cuda_runtime],
)

libstoker = library(
  'stoker',
  cuda_objects,
  objects: internal_library.extract_all_objects(recursive: true),
  dependencies: [library_dependencies, cuda_runtime],
  link_args: '-Wl,--version-script=' + meson.project_source_root() / 'pipeline/stoker.map',
  link_depends: 'pipeline/stoker.map',
  soversion: '1',
  install: true,
)
stoker = declare_dependency(link_with: libstoker, include_directories: public_include)
meson.override_dependency('stoker', stoker)

openblas = dependency('openblas', required: get_option('train'), include_type: 'system')
have_train = openblas.found()
if have_train
  # Each folder of the training engine adds to these.
  train_sources = []
  train_arguments = ['-Wconversion']
  train_dependencies = [threads, math, openblas]
  # Static libraries, for sources that need flags of their own.
  train_parts = []

  subdir('kernels/nn')
  subdir('kernels/solver')
  subdir('kernels/cuda/net')
  subdir('lib/train')
endif

subdir('lib/packaging')

if get_option('programs').disable_auto_if(meson.is_subproject()).allowed()
  mpi = dependency('mpi', language: 'c', required: get_option('mpi'), include_type: 'system')
  have_mpi = have_train and mpi.found()
  summary('MPI', have_mpi, bool_yn: true)
  subdir('bench')
  if not meson.is_subproject()
    subdir('examples')
    subdir('lib/python')
    if get_option('tests')
      subdir('tests')
    endif
  endif
endif
