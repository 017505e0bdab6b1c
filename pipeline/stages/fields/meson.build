library_sources += files('cast.c')
