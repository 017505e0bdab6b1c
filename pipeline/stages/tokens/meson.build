library_sources += files('document_fields.c')
