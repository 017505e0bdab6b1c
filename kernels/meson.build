subdir('cuda')
subdir('image')
subdir('x86')
