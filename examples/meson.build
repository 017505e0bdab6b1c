# tests/programs runs these.
example_trainer = executable('trainer', 'trainer.c', dependencies: stoker)
example_custom_source = executable('custom_source', 'custom_source.c', dependencies: stoker)
