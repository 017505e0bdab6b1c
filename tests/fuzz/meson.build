# A target NAME is fuzz_NAME.c. As a test, it replays the inputs kept in corpus/NAME.
fuzz_targets = [
  'text_formats',
  'tokens',
  'token_files',
  'bpe',
  'fields',
  'fitted',
  'cifar',
  'coco',
  'datum',
  'idx',
  'jsonl',
  'lmdb',
  'names',
  'npy',
  'parquet',
  'index',
  'tar',
  'tfrecord',
  'zip',
  'exif',
  'image',
  'jpeg_routes',
  'seek_file',
  'state',
  'pipeline',
]
if have_remote
  fuzz_targets += ['credentials', 'disk_cache', 'remote']
endif
train_targets = ['checkpoint', 'predictor']
if have_train
  fuzz_targets += train_targets
endif

foreach name : fuzz_targets
  program = executable(
    'fuzz_' + name,
    'fuzz_@0@.c'.format(name),
    'fuzz.c',
    name == 'jpeg_routes' ? '../images/routes.c' : [],
    get_option('fuzz') ? [] : 'replay.c',
    c_args: name == 'index' ? '-DCORPUS="@0@"'.format(meson.current_source_dir() / 'corpus') : [],
    link_args: [
      get_option('fuzz') ? '-fsanitize=fuzzer' : [],
      '-Wl,--wrap=stki_object_submit',
    ],
    dependencies: [name in train_targets ? train_internal : [], stoker_internal],
  )
  if not get_option('fuzz')
    test(name, program, args: meson.current_source_dir() / 'corpus' / name, suite: 'fuzz')
  endif
endforeach
