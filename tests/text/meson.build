unit_tests += {'text/reader': files('test_reader.c', 'render.c')}
unit_tests += {'text/table': files('test_table.c', 'render.c')}
unit_tests += {'text/text_formats': files('test_formats.c', 'render.c')}
unit_tests += {'text/tokens': files('test_tokens.c', 'render.c')}
unit_tests += {'text/like': files('test_like.c', 'render.c')}
