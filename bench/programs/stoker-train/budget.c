#include "bench/programs/stoker-train/budget.h"

#include <math.h>

#include <stoker/stats.h>

#include "bench/programs/common/system.h"
#include "bench/programs/common/terminal.h"

static const double REVIEW_SECONDS = 0.25;

thread_budget budget_start(stk_net *net, int32_t total)
{
    stk_net_set_threads(net, total);
    return (thread_budget){net, total, total, .next_review = cli_now() + REVIEW_SECONDS};
}

int32_t budget_for_loader(int32_t total)
{
    /* An engine that waits for data leaves its core idle. The loader may have that one too, where
     * the machine itself holds the two to the budget. */
    return total == 1 || total >= stk_cpu_budget() ? total : total - 1;
}

/* By what a sample costs each side. How busy they are would depend on the split, and oscillate. */
static void review(thread_budget *budget, stk_iter *iter)
{
    stk_stats *stats = cli_need(stk_iter_stats(iter));
    if (stats->loader_rate > 0 && budget->rows > 0) {
        double at_once =
            fmin(stats->threads * (1 - stats->blocked_share), budget_for_loader(budget->total));
        double loading = at_once / stats->loader_rate;
        double learning = budget->engine_core_seconds / (double)budget->rows;
        double cores = round(budget->total * loading / (loading + learning));
        budget->engine = (int32_t)fmax(1, budget->total - cores);
        stk_net_set_threads(budget->net, budget->engine);
    }
    stk_stats_free(stats);
}

void budget_charge(thread_budget *budget, stk_iter *iter, const stk_batch *batch, double started)
{
    double now = cli_now();
    budget->engine_core_seconds += (now - started) * budget->engine;
    budget->rows += stk_batch_valid_rows(batch);
    if (budget->total > 1 && now >= budget->next_review) {
        review(budget, iter);
        budget->next_review = now + REVIEW_SECONDS;
    }
}
