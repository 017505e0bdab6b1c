#include "pipeline/observe/consumer.h"

#include "lib/base/arith.h"

enum {
    SHORTEST_PAUSE_NS = 100 * 1000 * 1000,
    /* Long steps that come more often are the trainer's rhythm, which a deeper queue can cover. */
    BATCHES_PER_PAUSE = 17,
    STEPS_PER_PAUSE = 4
};

void stki_consumer_add_wait(stki_consumer *consumer, int64_t wait_ns, bool is_first)
{
    if (is_first) {
        consumer->first_wait_ns = wait_ns;
    } else {
        stki_histogram_add(&consumer->waits, wait_ns);
    }
}

static int64_t longest_ordinary_step(const stki_consumer *consumer)
{
    /* It takes three steps to tell that one is unusual. */
    int64_t batches = consumer->totals.batches;
    int64_t most_pauses = stki_divide_up(stki_max(batches - 2, 0), BATCHES_PER_PAUSE);
    return stki_max(STEPS_PER_PAUSE * stki_histogram_rank(&consumer->steps, most_pauses),
                    SHORTEST_PAUSE_NS);
}

bool stki_consumer_is_pause(const stki_consumer *consumer, int64_t step_ns)
{
    return step_ns > SHORTEST_PAUSE_NS && step_ns > longest_ordinary_step(consumer);
}

stki_durations stki_consumer_pauses(const stki_consumer *consumer)
{
    stki_durations pauses = stki_histogram_above(&consumer->steps, longest_ordinary_step(consumer));
    pauses.sum_ns -=
        pauses.count * stki_histogram_rank(&consumer->steps, consumer->totals.batches / 2);
    return pauses;
}
