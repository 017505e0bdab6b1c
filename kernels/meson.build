subdir('cuda')
