/* Stoker as a contestant in `compare`. It takes pipebench's data flags, and prints what the peers'
 * scripts do: its version once it has a batch, and from then on the samples it has delivered. */
#include <inttypes.h>

#include "bench/programs/common/feed.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/system.h"

static const double REPORT_SECONDS = 0.05;

static int serve(cli_feed *feed, stk_dataset *epoch)
{
    feed_open(feed, epoch);
    double due = 0;
    for (stk_batch *batch; (batch = feed_next(feed));) {
        stk_batch_release(batch);
        if (feed->batches == 1) {
            puts(stk_version());
            fflush(stdout);
        } else if (cli_now() > due) {
            printf("%" PRId64 "\n", feed->samples);
            fflush(stdout);
            due = cli_now() + REPORT_SECONDS;
        }
    }
    return feed_close(feed);
}

int main(int argument_count, char **arguments)
{
    arguments += argument_count > 0;
    data_flags flags = data_flags_default();
    flags.paths = (const char *const *)arguments;
    const cli_table tables[] = {{data_flag_table, &flags}, {0}};
    cli_feed feed = {.flags = &flags};
    stk_dataset *dataset = NULL;
    stk_vocab *vocabulary = NULL;
    int status = cli_parse(tables, COMMAND_TRANSFORMS | COMMAND_ITERATES, "stoker_loader",
                           &flags.path_count, arguments);
    status = status ? status : data_flags_check(&flags);
    status = status ? status : consumer_open("cpu", true, &feed.consumer);
    status = status ? status : recipe_open_source(&flags, &dataset);
    status = status ? status : recipe_transform(&flags, &dataset, &vocabulary);
    status = status ? status : recipe_batch(&flags, &dataset);
    status = status ? status : serve(&feed, dataset);
    stk_ds_release(dataset);
    stk_vocab_free(vocabulary);
    consumer_close(feed.consumer);
    return status;
}
