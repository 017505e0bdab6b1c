library_dependencies += dependency('zlib')
library_sources += files('input.c')
