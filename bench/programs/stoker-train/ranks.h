/* stoker-train as one of the ranks that a launcher has started. With no launcher it is the only
 * rank, and all of this does next to nothing.
 *
 * The ranks stay in step because they branch only on what they have agreed. An error is held back
 * until the next agreement, where the first rank that has one prints it. */
#ifndef STOKER_BENCH_PROGRAMS_STOKER_TRAIN_RANKS_H
#define STOKER_BENCH_PROGRAMS_STOKER_TRAIN_RANKS_H

#include <stoker/ranks.h>

#include "bench/programs/common/terminal.h"
#include "bench/programs/stoker-train/job.h"

/* Joins the others, if the environment shows a launcher. Only rank 0 keeps its standard output. */
int ranks_start(void);

/* Agrees on the program's exit status, and leaves. */
int ranks_finish(int status);

/* For a failure that the others cannot be told of. It returns only to a lone rank. */
void ranks_abandon(int status);

/* NULL for a lone rank. */
const stk_comm *ranks_comm(void);
int32_t ranks_own(void);
int32_t ranks_count(void);
const stk_place *ranks_place(void);

/* Until this, warnings are the same on all ranks, and only rank 0 gives them. */
void ranks_allow_warnings(void);

typedef struct ranks_ballot {
    int64_t least;  /* of all ranks' */
    int32_t status; /* the first failure; else EXIT_INTERRUPTED if any has that */
    uint32_t flags; /* those that any rank has set */
} ranks_ballot;

/* Collective, like all that follows. */
ranks_ballot ranks_vote(ranks_ballot own);
int ranks_agree(int status);

/* Gives every rank's `size` bytes, to be freed. */
void *ranks_gather(const void *own, size_t size);

void ranks_merge_scores(stk_scores *scores);

/* ---- ranks_job.c ---- */

/* Gives this rank its part of the job: its shard and its cores. Not collective. */
int ranks_divide_job(train_job *job);

/* The index of this rank's GPU, unless --device names one. */
int32_t ranks_gpu(void);

/* Collective. If rank 0 has the file and this rank has not, `*copy` becomes the path of a copy in
 * memory. `path` may be NULL. A failure is this rank's alone. */
int ranks_lend_file(const char *path, cli_text *copy);

/* Collective. They fail on all ranks unless each has read the same as rank 0. */
int ranks_compare_data(const stk_dataset *batches, const char *name);
int ranks_compare_weights(stk_net *net, const char *path);

#endif
