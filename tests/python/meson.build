if get_option('b_sanitize') != 'none' or meson.is_cross_build()
  subdir_done()
endif
if not have_python or run_command(package_python, '-c', 'import pytest', check: false).returncode() != 0
  test(
    'package',
    find_program('echo'),
    args: '1..0 # SKIP it needs NumPy, pytest and the headers of Python',
    suite: ['python', 'once'],
    protocol: 'tap',
  )
  subdir_done()
endif

package_environment = {
  'PYTHONPATH': package_root,
  'PYTHONDONTWRITEBYTECODE': '1',
  'MAKE_PHOTOS': make_photos.full_path(),
  'EXAMPLE_PLUGIN': example_plugin.full_path(),
}
package_needs = python_package + [make_photos, example_plugin]
package_tests = ['datasets', 'fitted', 'functions', 'loader', 'process', 'soak', 'tensors', 'tokens', 'tools']

if have_cuda
  # It is loaded in place of the package's own.
  simulated_library = shared_library(
    'stoker',
    objects: internal_library.extract_all_objects(recursive: true),
    dependencies: [library_dependencies, simulator],
    link_args: [
      '-Wl,--version-script=' + meson.project_source_root() / 'pipeline/stoker.map',
      '-Wl,--version-script=' + meson.current_source_dir() / 'simulated/exports.map',
    ],
    link_language: 'c',
    name_suffix: 'so.1',
  )
  package_environment += {'SIMULATED_LIBRARY': simulated_library.full_path()}
  package_needs += simulated_library
  package_tests += 'streams'
endif

foreach name : package_tests
  test(
    name,
    package_python,
    args: ['-m', 'pytest', '-p', 'no:terminal', '--tap', files('test_@0@.py'.format(name))],
    env: package_environment,
    depends: package_needs,
    suite: ['python', 'once'],
    protocol: 'tap',
    timeout: 300,
  )
endforeach
