subdir('base')
