#include <math.h>

#include "lib/base/options.h"
#include "lib/train/trainer/trainer.h"

static stk_status check_arguments(const stk_net *net, const stk_iter *iter,
                                  const stk_evaluate_opts *given, const stk_scores *scores,
                                  stki_failure *failure)
{
    stk_evaluate_opts opts;
    STKI_TRY(STKI_LOAD_OPTIONS(&opts, given, failure));
    if (!iter || !scores || scores->struct_size < sizeof *scores) {
        return stki_fail(failure, STK_E_INVALID,
                         "`iter` or `scores` is NULL, or `struct_size` is not set");
    }
    return stki_need_planned(net, failure);
}

stk_status stk_net_evaluate(stk_net *net, stk_iter *iter, const stk_evaluate_opts *opts,
                            stk_scores *scores, stk_error **error)
{
    stki_failure failure;
    STKI_TRY(
        stki_error_hand_over(check_arguments(net, iter, opts, scores, &failure), &failure, error));
    stk_net_result total = {0};
    stk_batch *batch;
    stk_status status;
    while ((status = net->stream ? stk_iter_next_on(iter, net->stream, &batch)
                                 : stk_iter_next(iter, &batch)) == STK_OK) {
        status = stk_net_forward(net, batch, STK_PASS_EVALUATE, NULL);
        stk_batch_release(batch);
        const stk_net_result *result = stk_net_last_result(net);
        if (status != STK_OK || stk_net_error(net)) {
            return stki_pass_on(stk_net_error(net), error);
        }
        total.rows += result->rows;
        total.loss_sum += result->loss_sum;
        total.correct += result->correct;
        total.correct_top5 += result->correct_top5;
    }
    if (status != STK_END) {
        return stki_pass_on(stk_iter_error(iter), error);
    }
    double rows = total.rows > 0 ? (double)total.rows : NAN;
    scores->samples = total.rows;
    scores->loss = total.loss_sum / rows;
    scores->accuracy = (double)total.correct / rows;
    scores->top5 = (double)total.correct_top5 / rows;
    return STK_OK;
}
