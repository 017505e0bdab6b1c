cmocka = dependency('cmocka')

test_support_library = static_library(
  'test-support',
  files(
    'support/jpeg.c',
    'support/support.c',
  ),
  include_directories: internal_include,
  dependencies: [cmocka, jpeg],
)
test_support = declare_dependency(link_with: test_support_library, dependencies: cmocka)

cmocka_tap = find_program('support/cmocka-tap')

# Each folder adds {name: sources} entries; a test's suite is the folder's name.
unit_tests = {}
# Further dependencies of a test, by its name.
test_extras = {}
# Slow tests that start no thread, so ThreadSanitizer has nothing to find in them.
unthreaded_tests = ['images/direct', 'images/entropy']
# The tests of kernels, which CI also runs for aarch64 under qemu-user.
emulated_tests = ['augment/kernels', 'images/direct', 'images/jpeg_kernels', 'images/kernels']
emulated_tests += ['images/entropy', 'images/pinned', 'images/png_kernels', 'trainer/solvers']

subdir('augment')
subdir('base')
subdir('pipeline')
subdir('cache')
subdir('cuda-sim')
subdir('device')
subdir('text')
subdir('tokens')
subdir('formats')
subdir('fuzz')
subdir('images')
subdir('records')
subdir('spec')
if have_train
  subdir('train')
  subdir('trainer')
  if have_cuda_training
    subdir('cuda-sim/train')
  endif
endif
subdir('programs')
if have_train
  subdir('ranks')
endif
subdir('stress')
subdir('storage')
subdir('combinations')
subdir('fields')
subdir('structure')
subdir('embedding')
subdir('scripts')
subdir('compat')
subdir('python')

foreach name, sources : unit_tests
  emulated = name in emulated_tests ? ['emulated'] : []
  test(
    name.split('/')[1],
    cmocka_tap,
    args: executable(
      name.underscorify(),
      sources,
      dependencies: [test_extras.get(name, []), test_support, stoker_internal],
    ),
    suite: [name.split('/')[0]] + (name in unthreaded_tests ? ['unthreaded'] : []) + emulated,
    protocol: 'tap',
    timeout: 360,
  )
endforeach
