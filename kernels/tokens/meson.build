library_sources += files('widen.c')
