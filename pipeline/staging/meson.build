# The tests compile these once more, with each wait made removable.
staging_sources = files(
  'handover.c',
  'staging.c',
  'threads.c',
  'timeline.c',
)
library_sources += staging_sources + files('dlpack.c')
