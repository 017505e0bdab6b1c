library_sources += files(
  'fingerprint.c',
  'signature.c',
)

subdir('cache')
subdir('chain')
subdir('plan')
subdir('exec')
subdir('observe')
subdir('sources')
subdir('spec')
subdir('stages')
subdir('staging')
subdir('tune')
