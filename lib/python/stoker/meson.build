in_package = {'install': is_wheel, 'install_dir': package_folder, 'install_tag': 'python-runtime'}
beside_library = in_package + {'install_rpath': '$ORIGIN'}

# The library and the program are linked once more, to lie beside the extension.
package_library = shared_library(
  'stoker',
  cuda_objects,
  objects: internal_library.extract_all_objects(recursive: true),
  dependencies: [library_dependencies, cuda_runtime],
  link_args: '-Wl,--version-script=' + meson.project_source_root() / 'pipeline/stoker.map',
  # A wheel cannot hold the links that come with a soversion. Plugins ask for this very name.
  name_suffix: 'so.1',
  kwargs: in_package,
)
package_pipebench = executable(
  'pipebench',
  gpu_object,
  include_directories: internal_include,
  objects: pipebench.extract_objects(cli_sources + pipebench_sources),
  link_language: 'c',
  link_with: package_library,
  dependencies: [pipebench_dependencies, cuda_runtime],
  kwargs: beside_library,
)
package_extension = shared_module(
  '_native',
  native_sources,
  c_args: native_arguments,
  include_directories: internal_include,
  gnu_symbol_visibility: 'hidden',
  link_with: package_library,
  dependencies: [threads, cc.find_library('dl')],
  name_prefix: '',
  name_suffix: 'abi3.so',
  kwargs: beside_library,
)

package_files = [
  '__init__.py',
  '_callbacks.py',
  '_cursor.py',
  '_dataset.py',
  '_errors.py',
  '_fields.py',
  '_fitted.py',
  '_loader.py',
  '_native.pyi',
  '_objects.py',
  '_pipebench.py',
  '_tensors.py',
  'compare.py',
  'py.typed',
]
python_package = [
  package_pipebench,
  custom_target(
    'python-files',
    input: package_files,
    output: package_files,
    command: ['cp', '@INPUT@', '@OUTDIR@'],
    build_by_default: true,
    kwargs: in_package,
  ),
  custom_target(
    'python-stages',
    input: [write_stages, package_extension],
    output: ['_sources.py', '_sources.pyi', '_stages.py', '_stages.pyi'],
    depends: package_library,
    command: [package_python, '@INPUT@', '@OUTDIR@'],
    build_by_default: true,
    kwargs: in_package,
  ),
]
alias_target('python-package', python_package)
