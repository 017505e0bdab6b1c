/* The outcome of a search, in words. */
#include <inttypes.h>
#include <math.h>

#include "pipeline/tune/tuning.h"

stki_sentence stki_tuning_goal(const tuning *tuned)
{
    return tuned->grid.has_step
               ? stki_say("the cheapest setting with a stall under %d%%", SEARCH_FED_PER_CENT)
               : stki_say("the cheapest setting within %d%% of the best rate, with no step",
                          SEARCH_CLOSE_PER_CENT);
}

stki_sentence stki_tuning_reason(const tuning *tuned)
{
    if (stki_search_is_fed(&tuned->grid, tuned->pick)) {
        return stki_say("It is the cheapest that kept the consumer fed.");
    }
    return stki_say("%s is the cheapest within %d%% of the best rate.",
                    tuned->grid.has_step ? "No setting kept the consumer fed. This" : "It",
                    SEARCH_CLOSE_PER_CENT);
}

stki_sentence stki_tuning_confirmation(const tuning *tuned)
{
    if (tuned->pick->runs == 1) {
        return stki_say("Not confirmed: %s.",
                        tuned->result.is_cancelled
                            ? "the search was interrupted"
                            : "second runs kept disagreeing with the first, so the machine may "
                              "be busy, or the trials too short");
    }
    return stki_say("A second run confirmed it: %s samples/s, stall %.1f%%.",
                    stki_say_count(tuned->pick->outcome.rate).text,
                    100 * tuned->pick->outcome.stall);
}

double stki_tuning_gain(const tuning *tuned)
{
    const cell *pick = tuned->pick;
    return pick && tuned->no_prefetch ? pick->outcome.rate / tuned->no_prefetch->outcome.rate : NAN;
}

stki_sentence stki_tuning_overlap(const tuning *tuned)
{
    if (!isfinite(stki_tuning_gain(tuned))) {
        return stki_say("The run with no prefetch was not measured.");
    }
    const outcome *serial = &tuned->no_prefetch->outcome;
    return stki_say("Prefetching gives %.2fx: without it, %s samples/s, stall %.0f%%.",
                    stki_tuning_gain(tuned), stki_say_count(serial->rate).text,
                    100 * serial->stall);
}

stki_sentence stki_tuning_flags(const tuning *tuned)
{
    return stki_say("--threads %" PRId64 " --prefetch %" PRId64, tuned->pick->setting.threads,
                    tuned->pick->setting.prefetch);
}

stki_sentence stki_tuning_code(const tuning *tuned)
{
    return stki_say("dataset = stk_ds_prefetch(dataset, %" PRId64 "); opts.threads = %" PRId64 ";",
                    tuned->pick->setting.prefetch, tuned->pick->setting.threads);
}
