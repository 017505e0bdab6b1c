unit_tests += {'text/reader': files('test_reader.c', 'render.c')}
unit_tests += {'text/table': files('test_table.c', 'render.c')}
unit_tests += {'text/text_formats': files('test_formats.c', 'render.c')}
unit_tests += {'text/tokens': files('test_tokens.c', 'render.c')}
unit_tests += {'text/like': files('test_like.c', 'render.c')}
unit_tests += {'text/raw_cells': files('test_raw_cells.c', 'render.c')}
unit_tests += {'text/fitted': files('test_fitted.c', 'render.c')}
unit_tests += {'text/bpe': files('test_bpe.c', 'render.c')}
unit_tests += {'text/bpe_parts': files('test_bpe_parts.c')}
test_extras += {
  'text/bpe': declare_dependency(link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc'),
  'text/fitted': declare_dependency(link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc'),
}
