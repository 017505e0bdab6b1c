# The Python package. Its build folder is a whole copy of it, so it can go on PYTHONPATH.
#
# Meson's Python module is used only under pip, which brings a recent meson: older ones know neither
# the limited API nor recent Pythons.
is_wheel = get_option('wheel')
have_python = false
# The build imports the extension, and Python cannot load one that has sanitizers.
if meson.is_cross_build() or get_option('b_sanitize') != 'none'
  subdir_done()
endif
foreach candidate : is_wheel ? ['python'] : ['python3', '/usr/bin/python3']
  package_python = find_program(candidate, required: false)
  if package_python.found()
    python_headers = run_command(package_python, files('find_headers.py'), check: is_wheel)
    have_python = python_headers.returncode() == 0
    if have_python
      break
    endif
  endif
endforeach
summary('Python', have_python, bool_yn: true)
if not have_python
  subdir_done()
endif

native_arguments = ['-DPy_LIMITED_API=0x030A0000', '-Wconversion']
foreach folder : python_headers.stdout().strip().split('\n')
  native_arguments += '-isystem' + folder
endforeach
native_sources = files(
  'native/arrays.c',
  'native/batches.c',
  'native/datasets.c',
  'native/iterators.c',
  'native/module.c',
  'native/plugins.c',
  'native/threads.c',
  'native/user.c',
)
write_stages = files('write_stages.py')
package_folder = ''
if is_wheel
  package_folder = import('python').find_installation().get_install_dir(pure: false) / 'stoker'
endif
package_root = meson.current_build_dir()

subdir('stoker')
