#include "planted.h"

#include <string.h>

#include "lib/base/clock.h"

enum {
    RECORDS = 1 << 24
};

static stk_status write_value(stk_call *call, int64_t value)
{
    int64_t *output = stk_call_output(call, 0, NULL);
    if (output) {
        *output = value;
    }
    return output ? STK_OK : STK_E_NOMEM;
}

static stk_status read_record(stk_call *call, void *user, int64_t record)
{
    const planted *costs = user;
    if (costs->storage_ns > 0) {
        virtual_read_storage(costs->storage_ns);
    }
    virtual_compute(costs->read_ns);
    return write_value(call, record);
}

static stk_status read_next(stk_call *call, void *user, void *reader)
{
    (void)reader;
    return read_record(call, user, stk_call_record(call));
}

static int64_t time_until_served(planted *costs)
{
    long long free_ns = costs->server_free_ns;
    int64_t now_ns = stki_now_ns();
    int64_t done_ns;
    do {
        done_ns = (free_ns > now_ns ? free_ns : now_ns) + costs->map_ns;
    } while (!atomic_compare_exchange_weak(&costs->server_free_ns, &free_ns, done_ns));
    return done_ns - now_ns;
}

static stk_status warp(stk_call *call, void *user)
{
    planted *costs = user;
    int64_t value = *(const int64_t *)stk_call_input(call, 0)->data;
    bool is_slow = costs->slow_every > 0 && value % costs->slow_every == costs->slow_every - 1;
    int64_t time_ns = costs->map_takes_turns ? time_until_served(costs) : costs->map_ns;
    (costs->map_sleeps ? virtual_sleep : virtual_compute)(time_ns + is_slow * costs->slow_ns);
    return write_value(call, -value);
}

static int64_t next_record; /* of the iterator that was opened last */

stk_iter *open_planted(planted *costs, const stk_iter_opts *opts)
{
    static const stk_generator generator = {sizeof generator, .next = read_next};
    stk_dataset *dataset =
        costs->is_stream
            ? stk_from_generator(FIELDS(&value_field), &generator, costs, NULL)
            : stk_from_callback(FIELDS(&value_field), RECORDS, read_record, costs, NULL);
    dataset = stk_ds_map(dataset, NAMES("value"), FIELDS(&value_field), warp, costs,
                         STK_OPTS(stk_fn_opts, .name = "warp"));
    dataset = stk_ds_prefetch(batched(dataset, BATCH, STK_TAIL_DROP), costs->prefetch);
    next_record = 0;
    return open_iter(dataset, opts);
}

const stk_stats *take_steps(stk_iter *iter, int64_t batches, int64_t step_ns)
{
    static stk_stats *stats;
    for (; batches > 0; batches--) {
        stk_batch *batch = next_batch(iter);
        for (int64_t row = 0; row < BATCH; row++, next_record++) {
            assert_int_equal(((const int64_t *)batch_data(batch, "value"))[row], -next_record);
        }
        virtual_compute(step_ns);
        stk_batch_release(batch);
    }
    stk_stats_free(stats);
    stats = stk_iter_stats(iter);
    REQUIRE(stats != NULL);
    return stats;
}

const stk_stats *take_rounds(stk_iter *iter, int64_t rounds, int64_t batches, int64_t step_ns,
                             int64_t pause_ns)
{
    for (; rounds > 0; rounds--) {
        take_steps(iter, batches, step_ns);
        virtual_sleep(pause_ns);
    }
    return take_steps(iter, 0, 0);
}

void assert_says(const char *text, const char *part)
{
    if (!strstr(text, part)) {
        fail_msg("\"%s\" does not say \"%s\"", text, part);
    }
}

const stk_stats *run_planted(planted *costs, const stk_iter_opts *opts, int64_t batches,
                             int64_t step_ns)
{
    stk_iter *iter = open_planted(costs, opts);
    const stk_stats *stats = take_steps(iter, batches, step_ns);
    stk_iter_close(iter);
    return stats;
}
