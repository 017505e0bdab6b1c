
library_sources += files('callback.c')
library_sources += files('tokenize.c')
