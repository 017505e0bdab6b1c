/* Stands in for llm.c's DataLoader, in C, C++ or CUDA, and shuffles the rows of all shards. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <stoker/stoker.h>

typedef struct {
    stk_iter *iter; /* stk_iter_save() gives its state */
    stk_batch *batch;
    int *inputs, *targets; /* [B, T], until the next batch */
} DataLoader;

static inline void dataloader_init(DataLoader *loader, const char *pattern, size_t B, size_t T,
                                   int rank, int ranks, int shuffles)
{
    glob_t shards;
    glob(pattern, GLOB_NOCHECK, NULL, &shards);
    stk_dataset *rows = stk_from_files((const char **)shards.gl_pathv, shards.gl_pathc, NULL);
    globfree(&shards);
    rows = stk_ds_token_rows(rows, T, NULL);
    rows = stk_ds_repeat(shuffles ? stk_ds_shuffle(rows, NULL) : rows, STK_FOREVER);
    rows = stk_ds_for_rank(stk_ds_batch(rows, B, STK_TAIL_DROP, NULL), rank, ranks);
    loader->iter = stk_iter_open(rows, NULL);
    loader->batch = NULL;
    stk_ds_release(rows);
}

static inline void dataloader_next_batch(DataLoader *loader)
{
    stk_batch_release(loader->batch);
    if (stk_iter_next(loader->iter, &loader->batch) != STK_OK) {
        fprintf(stderr, "%s\n", stk_iter_error(loader->iter)->message);
        exit(EXIT_FAILURE);
    }
    loader->inputs = (int *)stk_batch_field(loader->batch, "tokens")->data;
    loader->targets = (int *)stk_batch_field(loader->batch, "targets")->data;
}

#define dataloader_free(loader) (stk_batch_release((loader)->batch), stk_iter_close((loader)->iter))
