/* Keeps two live runs from saving over each other's checkpoints, however they were started. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_FOLDER_LOCK_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_FOLDER_LOCK_H

/* Holds the folder until the process ends, in whatever way. Fails if another holds it. */
int folder_lock(const char *folder);

#endif
