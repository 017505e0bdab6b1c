/* A trainer's state, to and from a checkpoint. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/train/trainer/checkpoint.h"
#include "lib/train/trainer/trainer.h"

#define KEY_SOLVER STKI_OWN "solver"
#define KEY_LOSS_SUM STKI_OWN "epoch_loss_sum"
/* No real count gets here, and counting on from it cannot overflow. */
#define LARGEST_COUNT (INT64_C(1) << 61)

enum {
    MOST_SETS = 4
};

static const struct {
    const char *key;
    size_t offset;
} stored_counts[] = {
    {STKI_OWN "steps", offsetof(stki_counts, steps)},
    {STKI_OWN "updates", offsetof(stki_counts, updates)},
    {STKI_OWN "samples", offsetof(stki_counts, samples)},
    {STKI_OWN "pending_steps", offsetof(stki_counts, pending_steps)},
    {STKI_OWN "pending_rows", offsetof(stki_counts, pending_rows)},
    {STKI_OWN "epoch", offsetof(stki_counts, epoch)},
    {STKI_OWN "epoch_rows", offsetof(stki_counts, epoch_rows)},
    {STKI_OWN "epoch_correct", offsetof(stki_counts, epoch_correct)},
};

static int64_t *count_at(stki_counts *counts, size_t index)
{
    return (int64_t *)((char *)counts + stored_counts[index].offset);
}

/* Returns how many there are. */
static int list_sets(const stk_trainer *trainer, const stki_counts *counts,
                     stki_tensor_set sets[MOST_SETS])
{
    int count = 0;
    sets[count++] = STKI_NET_TENSORS;
    sets[count++] = (stki_tensor_set){STKI_OWN "first.", trainer->arrays.first};
    if (trainer->arrays.second) {
        sets[count++] = (stki_tensor_set){STKI_OWN "second.", trainer->arrays.second};
    }
    if (counts->pending_steps > 0) {
        sets[count++] = (stki_tensor_set){STKI_OWN "pending.", trainer->net->gradients.tensor.data};
    }
    return count;
}

static stk_status save(stk_trainer *trainer, stki_bundle *bundle, const char *path,
                       const stk_save_opts *opts, stki_failure *failure)
{
    static const int64_t one = 1;
    stki_counts *counts = &trainer->counts;
    stki_bundle_text(bundle, KEY_SOLVER, stk_solver_name(trainer->opts.solver));
    for (size_t index = 0; index < STKI_COUNT(stored_counts); index++) {
        stki_bundle_text(bundle, stored_counts[index].key,
                         stki_arena_format(&bundle->arena, "%" PRId64, *count_at(counts, index)));
    }
    stki_bundle_tensor(bundle, (stki_stored_tensor){KEY_LOSS_SUM, "F64", &one, 1, sizeof(double),
                                                    .data = &counts->epoch_loss_sum});
    stki_tensor_set sets[MOST_SETS];
    int set_count = list_sets(trainer, counts, sets);
    for (int index = 0; index < set_count; index++) {
        STKI_TRY(stki_set_bundle(trainer->net, sets[index], bundle, failure));
    }
    return stki_bundle_save(bundle, path, opts, failure);
}

static stk_status save_together(stk_trainer *trainer, stki_bundle *bundle, const char *path,
                                const stk_save_opts *opts, stki_failure *failure)
{
    stki_ranks *ranks = trainer->ranks;
    STKI_TRY(stki_ranks_sum_pending(ranks, failure));
    void *positions = NULL;
    stk_status status =
        stki_ranks_gather_positions(ranks, opts, &positions, &bundle->rank_positions_size, failure);
    if (status == STK_OK) {
        bundle->rank_positions = positions;
        status = ranks->comm.rank == 0 ? save(trainer, bundle, path, opts, failure) : STK_OK;
        status = stki_comm_agree(&ranks->comm, status, failure);
    }
    free(positions);
    return status;
}

stk_status stk_trainer_save(stk_trainer *trainer, const char *path, const stk_save_opts *opts,
                            stk_error **error)
{
    stki_failure failure;
    stki_bundle bundle = {0};
    stki_await_loss(trainer);
    stk_status status = stki_need_sound(trainer, &failure);
    if (trainer && status == STK_OK) {
        status = (trainer->ranks ? save_together : save)(trainer, &bundle, path, opts, &failure);
    }
    stki_bundle_free(&bundle);
    return stki_file_error(status, &failure, path, error);
}

static stk_status read_counts(const stki_safetensors *file, stki_counts *counts,
                              stki_failure *failure)
{
    for (size_t index = 0; index < STKI_COUNT(stored_counts); index++) {
        const char *text = stki_safetensors_text(file, "", stored_counts[index].key);
        char *end = NULL;
        int64_t count = text && *text ? strtoll(text, &end, 10) : -1;
        if (count < 0 || count >= LARGEST_COUNT || *end != '\0') {
            return stki_fail(failure, STK_E_DATA, "%s is missing or damaged",
                             stored_counts[index].key);
        }
        *count_at(counts, index) = count;
    }
    const stki_stored_tensor *sum = stki_safetensors_tensor(file, "", KEY_LOSS_SUM);
    if (!sum || strcmp(sum->dtype, "F64") != 0 || sum->bytes != sizeof(double)) {
        return stki_fail(failure, STK_E_DATA, KEY_LOSS_SUM " is missing or damaged");
    }
    return stki_safetensors_bytes(file, sum, 0, sizeof(double), &counts->epoch_loss_sum, failure);
}

static stk_status restore(stk_trainer *trainer, const stki_safetensors *file, stki_failure *failure)
{
    const char *solver = stki_safetensors_text(file, "", KEY_SOLVER);
    if (!solver) {
        return stki_fail(failure, STK_E_STATE, "the file has weights, but no solver's state");
    }
    if (strcmp(solver, stk_solver_name(trainer->opts.solver)) != 0) {
        return stki_fail(failure, STK_E_STATE, "the checkpoint's solver is %.20s, not %s", solver,
                         stk_solver_name(trainer->opts.solver));
    }
    stki_await_loss(trainer);
    stki_counts counts = {0};
    STKI_TRY(read_counts(file, &counts, failure));
    stki_tensor_set sets[MOST_SETS];
    int set_count = list_sets(trainer, &counts, sets);
    for (int index = 0; index < set_count; index++) {
        STKI_TRY(stki_set_check(trainer->net, sets[index], file, NULL, failure));
    }
    for (int index = 0; index < set_count; index++) {
        STKI_TRY(stki_set_read(trainer->net, sets[index], file, failure));
    }
    trainer->counts = counts;
    trainer->has_diverged = false;
    if (trainer->ranks) {
        trainer->ranks->has_own_gradients = false;
    }
    return STK_OK;
}

stk_status stk_trainer_restore(stk_trainer *trainer, const stk_checkpoint *checkpoint,
                               stk_error **error)
{
    stki_failure failure;
    stk_status status = trainer && checkpoint ? restore(trainer, &checkpoint->file, &failure)
                                              : stki_fail(&failure, STK_E_INVALID,
                                                          "the trainer or the checkpoint is NULL");
    return stki_file_error(status, &failure, checkpoint ? checkpoint->path : NULL, error);
}
