subdir('augment')
subdir('cuda')
subdir('image')
subdir('jpeg')
