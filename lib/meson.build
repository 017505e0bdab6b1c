subdir('base')
subdir('device')
