install_subdir('stoker', install_dir: get_option('includedir'))
