storage_sources += files('command.c', 'disk_cache.c', 'local.c', 'write.c')
