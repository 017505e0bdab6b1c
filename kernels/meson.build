subdir('cuda')
subdir('image')
subdir('jpeg')
subdir('x86')
