library_sources += files(
  'tokenize.c',
  'tokenizer.c',
  'vocab.c',
  'vocab_build.c',
)
