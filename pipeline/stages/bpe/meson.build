pcre2 = dependency('libpcre2-8', version: '>=10.30', required: get_option('regex'))
if pcre2.found()
  # Only its header: the common tokenizers do without it, so it is loaded when used.
  library_dependencies += declare_dependency(
    compile_args: '-idirafter' + pcre2.get_variable('includedir'),
  )
endif
library_sources += files(
  'added.c',
  'bpe.c',
  'encoder.c',
  'load.c',
  'merges.c',
  'nfc.c',
  pcre2.found() ? 'regex.c' : 'no_regex.c',
  'split.c',
  'steps.c',
  'tokenizer.c',
  'unicode.c',
  'words.c',
)
