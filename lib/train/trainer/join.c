/* Making the ranks' trainers into one: checking that they belong together, and copying rank 0's. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "lib/base/options.h"
#include "lib/base/random.h"
#include "lib/train/trainer/trainer.h"

/* The places of words in an iterator's saved state, as docs/semantics.md gives them. */
enum {
    STATE_DATA = 2,
    STATE_CHAIN = 3,
    STATE_SEED = 4,
    STATE_FIRST_EPOCH = 5,
    STATE_GLOBAL_BATCH = 6,
    STATE_WORLD = 7,
    STATE_RANK = 8,
    STATE_EPOCH = 9,
    STATE_POSITION = 10,
    STATE_WORDS
};

/* What all ranks must share. A cause comes before what follows from it. */
enum trait {
    TRAIT_NET_SEED,
    TRAIT_DATA_SEED,
    TRAIT_DATA,
    TRAIT_GLOBAL_BATCH,
    TRAIT_STAGES,
    TRAIT_POSITION,
    TRAIT_NET,
    TRAIT_SOLVER,
    TRAIT_DEVICE,
    TRAIT_COUNT
};

static const struct {
    const char *name;
    bool is_hash;
} traits[TRAIT_COUNT] = {
    [TRAIT_NET_SEED] = {"seed", false},
    [TRAIT_DATA_SEED] = {"data's seed", false},
    [TRAIT_DATA] = {"data set", true},
    [TRAIT_GLOBAL_BATCH] = {"global batch", false},
    [TRAIT_STAGES] = {"chain of stages", true},
    [TRAIT_POSITION] = {"position in the data", true},
    [TRAIT_NET] = {"net", true},
    [TRAIT_SOLVER] = {"solver", true},
    [TRAIT_DEVICE] = {"kind of device", true},
};

static uint64_t hash_net(const stk_net *net)
{
    uint64_t hash = 0;
    for (int32_t index = 0; index < net->layer_count; index++) {
        const stki_layer *layer = net->layers[index];
        hash = stki_combine(stki_combine_text(hash, layer->info.name), layer->kind);
        hash = stki_combine(hash, (uint64_t)layer->info.parameters);
    }
    return stki_combine(hash, (uint64_t)net->buffers.count);
}

static stk_status read_state(stk_iter *iter, uint64_t words[STATE_WORDS], stki_failure *failure)
{
    const void *state;
    size_t size;
    if (!stk_iter_promises(iter) || stk_iter_save(iter, &state, &size) != STK_OK) {
        return stki_fail(failure, stk_iter_error(iter)->status, "%s",
                         stk_iter_error(iter)->message);
    }
    for (size_t word = 0; word < STATE_WORDS; word++) {
        words[word] = stki_load_le64((const char *)state + word * sizeof *words);
    }
    return STK_OK;
}

static stk_status describe_data(stk_iter *iter, const stk_comm *comm, uint64_t *own,
                                stki_failure *failure)
{
    const stk_promises *promises = stk_iter_promises(iter);
    if (promises && promises->no_resume) {
        return stki_fail(failure, STK_E_UNSUPPORTED, "the ranks' data cannot be compared: %s",
                         promises->no_resume);
    }
    uint64_t words[STATE_WORDS] = {0};
    STKI_TRY(read_state(iter, words, failure));
    if (words[STATE_WORLD] != (uint64_t)comm->size || words[STATE_RANK] != (uint64_t)comm->rank) {
        return stki_fail(failure, STK_E_STATE,
                         "its data is shard %" PRIu64 " of %" PRIu64 ", and should be %d of %d",
                         words[STATE_RANK], words[STATE_WORLD], comm->rank, comm->size);
    }
    own[TRAIT_DATA] = words[STATE_DATA];
    own[TRAIT_DATA_SEED] = words[STATE_SEED];
    own[TRAIT_GLOBAL_BATCH] = words[STATE_GLOBAL_BATCH];
    own[TRAIT_STAGES] = words[STATE_FIRST_EPOCH];
    /* In other chains, these two may depend on the rank. */
    if (promises && !promises->no_elastic) {
        own[TRAIT_STAGES] = stki_combine(words[STATE_FIRST_EPOCH], words[STATE_CHAIN]);
        own[TRAIT_POSITION] = stki_combine(words[STATE_EPOCH], words[STATE_POSITION]);
    }
    return STK_OK;
}

static stk_status fail_for_trait(int trait, uint64_t own, uint64_t first, stki_failure *failure)
{
    if (trait == TRAIT_DATA) {
        char host[HOST_NAME_MAX + 1] = "";
        gethostname(host, HOST_NAME_MAX);
        return stki_fail(failure, STK_E_STATE,
                         "its data set differs from rank 0's; check the files on host %s", host);
    }
    return traits[trait].is_hash
               ? stki_fail(failure, STK_E_STATE, "its %s differs from rank 0's", traits[trait].name)
               : stki_fail(failure, STK_E_STATE, "its %s is %" PRIu64 ", and rank 0's is %" PRIu64,
                           traits[trait].name, own, first);
}

/* `status` is that of finding this rank's traits. */
static stk_status compare_traits(const stk_comm *comm, const uint64_t own[TRAIT_COUNT],
                                 stk_status status, stki_failure *failure)
{
    uint64_t first[TRAIT_COUNT];
    memcpy(first, own, sizeof first);
    STKI_TRY(stki_comm_broadcast(comm, first, sizeof first, 0, failure));
    for (int trait = 0; status == STK_OK && trait < TRAIT_COUNT; trait++) {
        if (own[trait] != first[trait]) {
            status = fail_for_trait(trait, own[trait], first[trait], failure);
        }
    }
    return stki_comm_agree(comm, status, failure);
}

static stk_status compare_with_first(const stk_trainer *trainer, const stk_comm *comm,
                                     stk_iter *iter, stki_failure *failure)
{
    stk_trainer_opts solver = trainer->opts;
    solver.struct_size = 0;
    uint64_t own[TRAIT_COUNT] = {
        [TRAIT_NET_SEED] = trainer->net->plan.seed,
        [TRAIT_NET] = hash_net(trainer->net),
        [TRAIT_SOLVER] = XXH3_64bits(&solver, sizeof solver),
        [TRAIT_DEVICE] = (uint64_t)trainer->net->info.device,
    };
    stk_status status = iter ? describe_data(iter, comm, own, failure) : STK_OK;
    return compare_traits(comm, own, status, failure);
}

static stk_status compare_data(const stk_comm *given, const stk_dataset *dataset,
                               stki_failure *failure)
{
    stk_comm comm;
    STKI_TRY(stki_comm_load(&comm, given, failure));
    stk_iter *iter = stk_iter_open(dataset, STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE));
    const stk_promises *promises = stk_iter_promises(iter);
    uint64_t words[STATE_WORDS] = {0};
    stk_status status = promises && promises->no_resume ? STK_OK : read_state(iter, words, failure);
    stk_iter_close(iter);
    const uint64_t own[TRAIT_COUNT] = {[TRAIT_DATA] = words[STATE_DATA]};
    return compare_traits(&comm, own, status, failure);
}

stk_status stk_comm_compare_data(const stk_comm *comm, const stk_dataset *dataset,
                                 stk_error **error)
{
    stki_failure failure;
    return stki_error_hand_over(compare_data(comm, dataset, &failure), &failure, error);
}

static stk_status copy_from_first(stki_ranks *ranks, float *numbers, int64_t count,
                                  stki_failure *failure)
{
    stk_net *net = ranks->net;
    for (int64_t done = 0; numbers && done < count; done += STKI_PIECE) {
        size_t bytes = (size_t)stki_min(STKI_PIECE, count - done) * sizeof *numbers;
        if (ranks->staging) {
            net->backend->download(net, ranks->staging, numbers + done, bytes);
        }
        STKI_TRY(stki_comm_broadcast(&ranks->comm, ranks->staging ? ranks->staging : numbers + done,
                                     bytes, 0, failure));
        if (ranks->staging) {
            net->backend->upload(net, numbers + done, ranks->staging, bytes);
        }
    }
    return STK_OK;
}

static stk_status copy_trainer(stk_trainer *trainer, stki_ranks *ranks, stki_failure *failure)
{
    const stk_net *net = trainer->net;
    int64_t count = net->parameters.count;
    STKI_TRY(
        stki_comm_broadcast(&ranks->comm, &trainer->counts, sizeof trainer->counts, 0, failure));
    STKI_TRY(copy_from_first(ranks, net->parameters.tensor.data, count, failure));
    STKI_TRY(copy_from_first(ranks, net->buffers.tensor.data, net->buffers.count, failure));
    STKI_TRY(copy_from_first(ranks, trainer->arrays.first, count, failure));
    STKI_TRY(copy_from_first(ranks, trainer->arrays.second, count, failure));
    return trainer->counts.pending_steps > 0
               ? copy_from_first(ranks, net->gradients.tensor.data, count, failure)
               : STK_OK;
}

/* All that a rank can do by itself. */
static stk_status prepare(stk_trainer *trainer, stki_ranks *ranks, const stk_join_opts *opts,
                          stki_failure *failure)
{
    stki_await_loss(trainer);
    STKI_TRY(stki_need_sound(trainer, failure));
    if (trainer->ranks) {
        return stki_fail(failure, STK_E_INVALID, "the trainer has joined its ranks already");
    }
    if (opts->flags & ~(uint64_t)STK_JOIN_NO_NCCL) {
        return stki_fail(failure, STK_E_INVALID, "unknown flags 0x%" PRIx64, opts->flags);
    }
    if (!(opts->nccl_timeout_seconds >= 0)) {
        return stki_fail(failure, STK_E_INVALID, "`nccl_timeout_seconds` is %g",
                         opts->nccl_timeout_seconds);
    }
    ranks->net = trainer->net;
    if (trainer->net->info.device == STK_DEVICE_HOST) {
        ranks->reducer = &stki_host_reducer;
        return STK_OK;
    }
    ranks->reducer = &stki_staged_reducer;
    ranks->staging = malloc(STKI_PIECE * sizeof *ranks->staging);
    return ranks->staging ? STK_OK : stki_fail_memory(failure);
}

static stk_status join(stk_trainer *trainer, stki_ranks *ranks, const stk_join_opts *given,
                       stki_failure *failure)
{
    stk_join_opts opts;
    stk_status status = STKI_LOAD_OPTIONS(&opts, given, failure);
    status = status == STK_OK ? prepare(trainer, ranks, &opts, failure) : status;
    STKI_TRY(stki_comm_agree(&ranks->comm, status, failure));
    STKI_TRY(status);
    STKI_TRY(compare_with_first(trainer, &ranks->comm, opts.iter, failure));
    if (trainer->net->info.device == STK_DEVICE_CUDA) {
        STKI_TRY(stki_ranks_try_nccl(ranks, &opts, failure));
    }
    STKI_TRY(copy_trainer(trainer, ranks, failure));
    return stki_comm_agree(&ranks->comm, stki_net_check(trainer->net, failure), failure);
}

stk_status stk_trainer_join(stk_trainer *trainer, const stk_comm *comm, const stk_join_opts *opts,
                            stk_error **error)
{
    stki_failure failure;
    stk_comm loaded;
    STKI_TRY(stki_error_hand_over(stki_comm_load(&loaded, comm, &failure), &failure, error));
    stki_ranks *ranks = calloc(1, sizeof *ranks + (size_t)loaded.size * sizeof *ranks->reports);
    if (!ranks) {
        return stki_error_hand_over(stki_fail_memory(&failure), &failure, error);
    }
    ranks->comm = loaded;
    stk_status status = join(trainer, ranks, opts, &failure);
    if (status == STK_OK) {
        trainer->ranks = ranks;
    } else {
        stki_ranks_free(ranks);
    }
    return stki_error_hand_over(status, &failure, error);
}
