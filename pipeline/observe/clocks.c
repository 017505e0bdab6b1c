#include "pipeline/observe/clocks.h"

#include "lib/base/arith.h"
#include "lib/base/clock.h"

stki_clocks_totals stki_clocks_read(const stki_clocks *clocks, int64_t now_ns)
{
    /* Threads read the time before they take the lock, so it can arrive slightly out of order. */
    int64_t passed_ns = stki_max(now_ns - clocks->changed_ns, 0);
    stki_clocks_totals totals = clocks->totals;
    totals.loading_ns += clocks->active_tasks > 0 ? passed_ns : 0;
    totals.task_ns += clocks->active_tasks * passed_ns;
    totals.thread_ns += clocks->threads * passed_ns;
    totals.wait_ns += clocks->is_consumer_waiting ? passed_ns : 0;
    return totals;
}

void stki_clocks_settle(stki_clocks *clocks, int64_t now_ns)
{
    stki_clocks_totals totals = stki_clocks_read(clocks, now_ns);
    if (clocks->is_consumer_waiting) {
        clocks->wait_while_loading_ns += totals.loading_ns - clocks->totals.loading_ns;
    }
    clocks->totals = totals;
    clocks->changed_ns = stki_max(now_ns, clocks->changed_ns);
}

void stki_clocks_note_arrival(stki_clocks *clocks)
{
    if (clocks->first_batch_ns) {
        stki_waits_add(&clocks->waits, clocks->totals.wait_ns - clocks->counted_wait_ns);
    } else {
        clocks->first_batch_ns = stki_now_ns();
        clocks->first_wait_ns = clocks->totals.wait_ns;
    }
    clocks->counted_wait_ns = clocks->totals.wait_ns;
}
