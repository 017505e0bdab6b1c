storage_sources += files('local.c', 'write.c')
