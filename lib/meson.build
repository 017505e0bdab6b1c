subdir('base')
subdir('device')
subdir('storage')
subdir('text')
