#include "pipeline/plan/state.h"

#include <inttypes.h>

#include "lib/base/arith.h"
#include "lib/base/bytes.h"
#include "pipeline/fingerprint.h"

#define MAGIC "STKSTATE"
#define FORMAT_VERSION 1

/* Little-endian 64-bit words. The streams' registers and a checksum follow these. */
enum word {
    WORD_MAGIC,
    WORD_VERSION,
    WORD_DATA,
    WORD_CHAIN,
    WORD_SEED,
    WORD_FIRST_EPOCH,
    WORD_GLOBAL_BATCH,
    WORD_WORLD,
    WORD_RANK,
    WORD_EPOCH,
    WORD_POSITION,
    WORD_SURVIVORS,
    WORD_BATCHES,
    WORD_WINDOW_BATCHES,
    WORD_BAD_SAMPLES,
    WORD_COUNT
};

enum {
    WORD_BYTES = 8
};

static uint64_t hash_data(stki_state *state, const stki_plan *plan)
{
    for (int32_t number = 0; number < plan->program_count && !state->has_data_hash; number++) {
        const stki_source *source = plan->programs[number].source;
        uint64_t content = source->fingerprint ? source->fingerprint(source->stage.state) : 0;
        uint64_t length = source->stream ? 0 : (uint64_t)source->length;
        state->data_hash = stki_combine(stki_combine(state->data_hash, length), content);
    }
    state->has_data_hash = true;
    return state->data_hash;
}

/* The repeat whose count only decides where the data ends, or NULL. */
static const stk_dataset *find_epoch_repeat(const stki_plan *plan)
{
    const stki_order *order = plan->order;
    while (order && order->node->kind != STKI_NODE_REPEAT) {
        order = order->input;
    }
    return order && order->is_outermost ? order->node : NULL;
}

/* A plan as its states describe it: as it is, or as it would be if bad samples failed. */
typedef struct plan_view {
    const stki_plan *plan;
    bool has_policy;
    bool has_holes;
    const stki_order *final_shard;
} plan_view;

static plan_view view_as_built(const stki_plan *plan)
{
    return (plan_view){plan, true, plan->dataset->traits.has_holes, stki_plan_final_shard(plan)};
}

/* Until a sample is bad, every policy delivers the same, so a run that one stopped can go on. */
static plan_view view_without_policy(const stki_plan *plan)
{
    const stki_schedule *schedule = &plan->schedule;
    bool has_holes = stki_node_has_filter(plan->dataset);
    /* Here the policy's holes are what makes a skip, a repeat or a stream's take count otherwise.
     */
    if (schedule->counts_survivors && !has_holes &&
        (schedule->skip > 0 || schedule->batches_span_epochs || plan->dataset->traits.is_stream)) {
        return view_as_built(plan);
    }
    const stki_order *last = plan->order;
    last = last->node->kind == STKI_NODE_POLICY ? last->input : last;
    return (plan_view){plan, false, has_holes, last->node->kind == STKI_NODE_SHARD ? last : NULL};
}

static const char *why_not_elastic(plan_view view)
{
    return stki_plan_why_not_elastic(view.plan, view.has_holes, view.final_shard);
}

static uint64_t hash_nodes(uint64_t hash, const stk_dataset *node, bool has_policy,
                           const stk_dataset *final_shard, const stk_dataset *epoch_repeat)
{
    for (; node; node = node->input) {
        if (node->settings != 0 && node != final_shard &&
            (has_policy || node->kind != STKI_NODE_POLICY)) {
            hash = stki_combine(hash, node->settings);
        }
        if (node->kind == STKI_NODE_REPEAT && node != epoch_repeat) {
            hash = stki_combine(hash, (uint64_t)node->count);
        }
        hash = hash_nodes(hash, node->second, has_policy, NULL, NULL);
    }
    return hash;
}

/* Keeping and padding a tail deliver the same samples, so only dropping counts. That lets a run
 * with padded shards go on in one process that has no shard at all. */
static uint64_t hash_chain(plan_view view)
{
    const stki_plan *plan = view.plan;
    const stki_order *shard = view.final_shard;
    bool batch_drops = plan->schedule.tail == STK_TAIL_DROP;
    bool only_shard_drops = !batch_drops && shard && shard->node->mode == STK_TAIL_DROP;
    return hash_nodes(stki_combine(batch_drops, only_shard_drops), plan->dataset, view.has_policy,
                      shard ? shard->node : NULL, find_epoch_repeat(plan));
}

/* Nested shards count as one with the product of their counts. */
static void add_shards(const stki_order *order, uint64_t *world, uint64_t *rank)
{
    for (; order; order = order->input) {
        if (order->node->kind == STKI_NODE_SHARD) {
            *world *= (uint64_t)order->node->count;
            *rank = *rank * (uint64_t)order->node->count + (uint64_t)order->node->index;
        }
        add_shards(order->second, world, rank);
    }
}

static void identify(stki_state *state, plan_view view, uint64_t words[WORD_COUNT])
{
    const stki_plan *plan = view.plan;
    words[WORD_MAGIC] = stki_load_le64(MAGIC);
    words[WORD_VERSION] = FORMAT_VERSION;
    words[WORD_DATA] = hash_data(state, plan);
    words[WORD_CHAIN] = hash_chain(view);
    words[WORD_SEED] = plan->seed;
    words[WORD_FIRST_EPOCH] = (uint64_t)plan->first_epoch;
    words[WORD_WORLD] = 1;
    words[WORD_RANK] = 0;
    add_shards(plan->order, &words[WORD_WORLD], &words[WORD_RANK]);
    words[WORD_GLOBAL_BATCH] = words[WORD_WORLD] * (uint64_t)plan->schedule.batch_size;
}

/* The shard across which positions are saved as global ones, or NULL. */
static const stki_order *elastic_shard(plan_view view)
{
    return why_not_elastic(view) ? NULL : view.final_shard;
}

static int64_t to_global(const stki_plan *plan, const stki_order *shard, const stki_cursor *cursor)
{
    int64_t length = stki_order_length(shard->input);
    int64_t global = stki_multiply_capped(cursor->position, shard->node->count);
    global +=
        plan->resumed.is_set && cursor->epoch == plan->resumed.epoch ? plan->resumed.shift : 0;
    return length >= 0 ? stki_min(global, length) : global;
}

static int64_t to_local(const stki_order *shard, int64_t position)
{
    int64_t length = stki_order_length(shard->input);
    return length >= 0 && position >= length ? stki_order_length(shard)
                                             : position / shard->node->count;
}

/* Whether a take or skip counts this rank's batches, which then cannot change their size. */
static bool is_sliced(const stki_schedule *schedule)
{
    return schedule->skip > 0 || schedule->take != STKI_NO_LIMIT;
}

static int64_t count_batches(const stki_schedule *schedule, int64_t rows)
{
    return schedule->tail == STK_TAIL_DROP ? rows / schedule->batch_size
                                           : stki_divide_up(rows, schedule->batch_size);
}

/* Goes on from a global position that need not start a batch, nor even a round of the shard. Each
 * rank keeps its own positions, so those that the last round has served start one later. All then
 * take as many rounds as the rest of the epoch has. */
static void resume_anywhere(stki_plan *plan, const stki_order *shard, int64_t global,
                            stki_cursor *cursor)
{
    const stki_schedule *schedule = &plan->schedule;
    int64_t ranks = shard ? shard->node->count : 1;
    int64_t length = stki_order_length(shard ? shard->input : plan->order);
    int32_t tail = shard ? shard->node->mode : STK_TAIL_KEEP;
    int64_t left = stki_max(length - global, 0);
    int64_t start = global / ranks + (shard && shard->node->index < global % ranks);
    int64_t rows = tail == STK_TAIL_KEEP  ? stki_max(stki_order_length(plan->order) - start, 0)
                   : tail == STK_TAIL_PAD ? stki_divide_up(left, ranks)
                                          : left / ranks;
    rows -= schedule->tail == STK_TAIL_DROP ? rows % schedule->batch_size : 0;
    plan->resumed = (stki_resumed_epoch){true, cursor->epoch, length < 0 ? length : start + rows,
                                         global - start * ranks};
    cursor->position = cursor->survivors = start;
    /* As in a run that always had this batch, since the end of an epoch is told by the count. */
    int64_t in_epoch = count_batches(schedule, stki_order_length(plan->order));
    cursor->batches = length < 0 ? global / ranks / schedule->batch_size
                                 : stki_max(stki_multiply_capped(cursor->epoch + 1, in_epoch) -
                                                count_batches(schedule, rows),
                                            0);
}

size_t stki_state_size(const stki_state *state)
{
    return (WORD_COUNT + (size_t)state->register_count + 1) * WORD_BYTES;
}

static uint64_t checksum(const unsigned char *bytes, size_t size)
{
    return stki_fingerprint_bytes(0, bytes, size - WORD_BYTES);
}

void stki_state_write(stki_state *state, const stki_plan *plan, unsigned char *bytes)
{
    const stki_cursor *cursor = &state->cursor;
    plan_view view =
        cursor->is_window_without_policy ? view_without_policy(plan) : view_as_built(plan);
    const stki_order *shard = elastic_shard(view);
    uint64_t words[WORD_COUNT];
    identify(state, view, words);
    words[WORD_EPOCH] = (uint64_t)cursor->epoch;
    words[WORD_POSITION] = (uint64_t)(shard ? to_global(plan, shard, cursor) : cursor->position);
    words[WORD_SURVIVORS] = shard ? words[WORD_POSITION] : (uint64_t)cursor->survivors;
    words[WORD_BATCHES] = (uint64_t)cursor->batches;
    words[WORD_WINDOW_BATCHES] = (uint64_t)cursor->window_batches;
    words[WORD_BAD_SAMPLES] = (uint64_t)state->bad_samples;

    unsigned char *end = bytes;
    for (int word = 0; word < WORD_COUNT; word++, end += WORD_BYTES) {
        stki_store_le64(end, words[word]);
    }
    for (int32_t index = 0; index < state->register_count; index++, end += WORD_BYTES) {
        stki_store_le64(end, (uint64_t)cursor->registers[index]);
    }
    stki_store_le64(end, checksum(bytes, stki_state_size(state)));
}

static stk_status load_words(const unsigned char *bytes, size_t size, uint64_t words[WORD_COUNT],
                             stki_failure *failure)
{
    if (size < 2 * WORD_BYTES || stki_load_le64(bytes) != stki_load_le64(MAGIC)) {
        return stki_fail(failure, STK_E_STATE, "this is not a saved Stoker state");
    }
    uint64_t version = stki_load_le64(bytes + WORD_BYTES);
    if (version != FORMAT_VERSION) {
        return stki_fail(failure, STK_E_STATE,
                         "the state has format version %" PRIu64 ", and Stoker %s reads version %d",
                         version, stk_version(), FORMAT_VERSION);
    }
    bool is_sound = size > WORD_COUNT * WORD_BYTES &&
                    stki_load_le64(bytes + size - WORD_BYTES) == checksum(bytes, size);
    for (int word = 0; is_sound && word < WORD_COUNT; word++) {
        words[word] = stki_load_le64(bytes + word * WORD_BYTES);
        is_sound = word < WORD_EPOCH || words[word] < STKI_LARGEST_COUNT;
    }
    return is_sound ? STK_OK : stki_fail(failure, STK_E_STATE, "the state is damaged or cut short");
}

static stk_status need_same(const uint64_t *saved, const uint64_t *ours, enum word word,
                            const char *what, stki_failure *failure)
{
    if (saved[word] == ours[word]) {
        return STK_OK;
    }
    return stki_fail(failure, STK_E_STATE, "the state was saved with %s %" PRIu64 ", not %" PRIu64,
                     what, saved[word], ours[word]);
}

static stk_status check_batch(plan_view view, const uint64_t *saved, const uint64_t *ours,
                              bool may_change, stki_failure *failure)
{
    const char *obstacle = why_not_elastic(view);
    if (!obstacle && is_sliced(&view.plan->schedule)) {
        obstacle = "a take or skip counts batches";
    }
    if (need_same(saved, ours, WORD_GLOBAL_BATCH, "a global batch (size times ranks) of",
                  failure) == STK_OK ||
        (may_change && !obstacle)) {
        return STK_OK;
    }
    if (may_change) {
        return stki_fail(failure, STK_E_STATE, "%s, and that cannot change because %s",
                         failure->cause, obstacle);
    }
    return stki_fail(failure, STK_E_STATE, "%s%s", failure->cause,
                     obstacle ? "" : "; to allow that, resume by sample");
}

static stk_status check_identity(plan_view view, const uint64_t *saved, const uint64_t *ours,
                                 bool may_change_batch, stki_failure *failure)
{
    if (saved[WORD_DATA] != ours[WORD_DATA]) {
        return stki_fail(failure, STK_E_STATE,
                         "the state was saved for another data set, or the data has changed");
    }
    if (saved[WORD_CHAIN] != ours[WORD_CHAIN]) {
        return stki_fail(failure, STK_E_STATE, "the state was saved with other stages or settings");
    }
    STKI_TRY(need_same(saved, ours, WORD_SEED, "seed", failure));
    STKI_TRY(need_same(saved, ours, WORD_FIRST_EPOCH, "first epoch", failure));
    const char *no_elastic = why_not_elastic(view);
    if (no_elastic && need_same(saved, ours, WORD_WORLD, "world size", failure)) {
        return stki_fail(failure, STK_E_STATE, "%s, and that cannot change because %s",
                         failure->cause, no_elastic);
    }
    STKI_TRY(check_batch(view, saved, ours, may_change_batch, failure));
    if (view.has_holes || (no_elastic && view.plan->dataset->traits.is_stream) ||
        view.plan->schedule.bucket_field) {
        return need_same(saved, ours, WORD_RANK, "rank", failure);
    }
    return STK_OK;
}

/* Whether an indexed chain has another global batch than when the epoch began. */
static bool has_changed_batch(plan_view view, const uint64_t *saved, const uint64_t *ours)
{
    const stki_plan *plan = view.plan;
    int64_t length = stki_order_length(view.final_shard ? view.final_shard->input : plan->order);
    bool is_at_end = length >= 0 && saved[WORD_POSITION] >= (uint64_t)length;
    return !why_not_elastic(view) && !plan->dataset->traits.is_stream &&
           !is_sliced(&plan->schedule) &&
           (saved[WORD_GLOBAL_BATCH] != ours[WORD_GLOBAL_BATCH] ||
            (saved[WORD_POSITION] % ours[WORD_GLOBAL_BATCH] != 0 && !is_at_end));
}

stk_status stki_state_read(stki_state *state, stki_plan *plan, const stk_iter_opts *opts,
                           stki_failure *failure)
{
    const unsigned char *bytes = opts->state;
    size_t size = opts->state_size;
    uint64_t saved[WORD_COUNT];
    uint64_t ours[WORD_COUNT];
    STKI_TRY(load_words(bytes, size, saved, failure));
    plan_view view = view_as_built(plan);
    if (saved[WORD_CHAIN] != hash_chain(view)) {
        view = view_without_policy(plan);
    }
    identify(state, view, ours);
    STKI_TRY(check_identity(view, saved, ours, opts->flags & STK_ITER_RESUME_BY_SAMPLE, failure));
    if (size != stki_state_size(state)) {
        return stki_fail(failure, STK_E_STATE, "the state has the wrong size for this pipeline");
    }
    stki_cursor *cursor = &state->cursor;
    const stki_order *shard = elastic_shard(view);
    int64_t position = (int64_t)saved[WORD_POSITION];
    cursor->epoch = (int64_t)saved[WORD_EPOCH];
    cursor->position = shard ? to_local(shard, position) : position;
    cursor->survivors = shard ? cursor->position : (int64_t)saved[WORD_SURVIVORS];
    cursor->batches = (int64_t)saved[WORD_BATCHES];
    cursor->window_batches = (int64_t)saved[WORD_WINDOW_BATCHES];
    cursor->is_window_without_policy = cursor->window_batches > 0 && !view.has_policy;
    if (has_changed_batch(view, saved, ours)) {
        resume_anywhere(plan, shard, position, cursor);
    }
    state->bad_samples = (int64_t)saved[WORD_BAD_SAMPLES];
    for (int32_t index = 0; index < state->register_count; index++) {
        cursor->registers[index] =
            (int64_t)stki_load_le64(bytes + (WORD_COUNT + index) * WORD_BYTES);
    }
    return STK_OK;
}
