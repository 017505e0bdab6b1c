/* Cuts gathered rows into batches, sorting them into buckets first if the schedule says so. */
#include <stdlib.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "pipeline/exec/layout.h"
#include "pipeline/exec/placer.h"

static int64_t length_of(const stki_plan *plan, const stki_sample *sample)
{
    return stki_sample_column(plan, sample, plan->bucket_column)->shape[0];
}

static int compare_samples(const void *left_address, const void *right_address, void *plan)
{
    const stki_sample *left = *(stki_sample *const *)left_address;
    const stki_sample *right = *(stki_sample *const *)right_address;
    int64_t difference = length_of(plan, left) - length_of(plan, right);
    difference = difference != 0 ? difference : left->row - right->row;
    return (difference > 0) - (difference < 0);
}

static void sort_by_length(stki_gathered *gathered, const stki_plan *plan, int64_t count)
{
    for (int64_t index = 0; index < count; index++) {
        gathered->samples[index]->row = index;
    }
    if (count > 1) {
        qsort_r(gathered->samples, (size_t)count, sizeof *gathered->samples, compare_samples,
                (void *)plan);
    }
}

/* How many of the `available` sorted rows from `begin` fit the budget; at least one. */
static int64_t fit_budget(const stki_gathered *gathered, const stki_plan *plan, int64_t begin,
                          int64_t available)
{
    int64_t count = 1;
    for (; count < available && gathered->sample_count > begin; count++) {
        const stki_sample *longest =
            gathered->samples[stki_min(begin + count, gathered->sample_count - 1)];
        if (stki_multiply_capped(length_of(plan, longest), count + 1) >
            plan->schedule.bucket_budget) {
            break;
        }
    }
    return count;
}

/* A short batch stays last, where a tail is expected. */
static void shuffle_cuts(stki_gathered *gathered, const stki_plan *plan)
{
    int64_t count = gathered->cut_count;
    if (count > 0 && !plan->schedule.bucket_budget) {
        count -= gathered->cuts[count - 1].count < plan->schedule.batch_size;
    }
    uint64_t key = stki_combine_text(plan->seed, "bucket");
    key = stki_combine(key, stki_plan_pass(plan, gathered->end.epoch));
    stki_random random = {stki_combine(key, (uint64_t)gathered->end.position)};
    for (int64_t index = 1; index < count; index++) {
        stki_cut *other = &gathered->cuts[stki_random_below(&random, index + 1)];
        stki_cut moved = *other;
        *other = gathered->cuts[index];
        gathered->cuts[index] = moved;
    }
}

bool stki_gathered_cut(stki_gathered *gathered, const stki_plan *plan)
{
    const stki_schedule *schedule = &plan->schedule;
    int64_t rows = gathered->sample_count + gathered->padding_count;
    bool drops_tail = schedule->tail == STK_TAIL_DROP && !gathered->error;
    if (schedule->bucket_field) {
        /* A dropped tail is the last rows to arrive; after sorting it would always be the longest.
         */
        int64_t kept = drops_tail ? rows - rows % schedule->batch_size : rows;
        sort_by_length(gathered, plan, stki_min(kept, gathered->sample_count));
    }
    for (int64_t begin = 0, count; begin < rows; begin += count) {
        count = stki_min(rows - begin, schedule->batch_size);
        if (schedule->bucket_budget) {
            count = fit_budget(gathered, plan, begin, count);
        } else if (count < schedule->batch_size && drops_tail) {
            break;
        }
        if (!STKI_RESERVE(gathered->cuts, gathered->cut_capacity, gathered->cut_count + 1)) {
            return false;
        }
        gathered->cuts[gathered->cut_count++] = (stki_cut){begin, count};
    }
    if (schedule->bucket_field) {
        shuffle_cuts(gathered, plan);
    }
    return true;
}
