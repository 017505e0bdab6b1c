python = find_program('python3')
python_environment = {
  'PYTHONPATH': meson.project_source_root() / 'tests/support',
  'PYTHONDONTWRITEBYTECODE': '1',
}

make_photos = executable(
  'make_photos',
  'make_photos.c',
  include_directories: internal_include,
  dependencies: [test_support, stoker],
)

programs = {
  'PIPEBENCH': pipebench,
  'MAKE_PHOTOS': make_photos,
  'EXAMPLE_TRAINER': example_trainer,
  'EXAMPLE_CUSTOM_SOURCE': example_custom_source,
  'EXAMPLE_PLUGIN': example_plugin,
  'EXAMPLE_NO_PLUGIN': shared_module('no_plugin', 'no_plugin.c'),
}
program_tests = ['annotated', 'cache', 'cpu', 'data', 'fields', 'lmdb', 'outputs', 'pack', 'pipelines', 'recipes', 'reports', 'tune', 'usage']
program_tests += ['containers', 'data_sets', 'labels', 'parquet', 'tokens']
if have_train
  program_tests += ['predict', 'tasks', 'train']
  programs += {
    'STOKER_TRAIN': stoker_train_program,
    'EXAMPLE_PREDICT': example_predict,
    'EXAMPLE_TRAIN_IMAGES': example_train_images,
    'EXAMPLE_TRAIN_TEXT': example_train_text,
  }
endif
program_environment = environment(python_environment)
built_programs = []
foreach name, program : programs
  program_environment.set(name, program.full_path())
  built_programs += program
endforeach

foreach name : program_tests
  test(
    name,
    python,
    args: files('test_@0@.py'.format(name)),
    env: program_environment,
    depends: built_programs,
    suite: 'programs',
    protocol: 'tap',
    timeout: 180,
  )
endforeach

if meson.is_cross_build()
  test(
    'architectures',
    python,
    args: files('test_architectures.py'),
    env: program_environment,
    depends: [pipebench, make_photos],
    suite: ['programs', 'emulated'],
    protocol: 'tap',
    timeout: 180,
  )
endif

unit_tests += {'programs/search': files('test_search.c'), 'programs/tuning': files('test_tuning.c')}
