subdir('cuda')
subdir('image')
subdir('jpeg')
