#include "bench/programs/common/measurement.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "bench/programs/common/seeking.h"
#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"

cli_measurement measurement_of(const cli_feed *feed, stk_stats *stats)
{
    return (cli_measurement){
        .flags = feed->flags,
        .device = consumer_device(feed->consumer),
        .stats = stats,
        .cpu_seconds = cli_cpu_seconds(),
        .first_batch_seconds = stats->first_batch_seconds,
        .peak_memory = cli_peak_memory(),
        .seeks = seeking_counts(),
    };
}

cli_measurement measurement_take(cli_feed *feed)
{
    bool was_ahead = consumer_catch_up(feed->consumer);
    cli_measurement measured = measurement_of(feed, cli_need(stk_iter_stats(feed->iter)));
    measured.first_batch_seconds = feed->batches > 0 ? feed->first_batch_at : NAN;
    if (was_ahead) {
        /* The data can end for the host while the device still has steps to run. */
        measured.stats->seconds = cli_now() - feed->opened_at;
    }
    measured.tokens = feed->tokens;
    memcpy(measured.fields, feed->fields, sizeof measured.fields);
    bool has_resumed = feed->flags->load_state || feed->state;
    if (feed->status == 0 && feed->batches == 0 && measured.stats->bad_samples > 0 &&
        !has_resumed) {
        feed->status = cli_fail("not one batch could be made: %" PRId64 " samples were bad",
                                measured.stats->bad_samples);
    }
    return measured;
}

void measurement_free(cli_measurement *measured)
{
    stk_stats_free(measured->stats);
    measured->stats = NULL;
}
