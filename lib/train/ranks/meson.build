train_sources += files('comm.c', 'host.c', 'join.c', 'place.c', 'step.c')
