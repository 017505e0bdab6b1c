library_sources += files('builder.c', 'entries.c', 'table.c')
