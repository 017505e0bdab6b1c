#include "pipeline/exec/sample.h"

#include <stdlib.h>

bool stki_bad_samples_add(stki_bad_samples *bad, stk_error *error)
{
    stki_bad_sample *entry = malloc(sizeof *entry);
    if (!entry) {
        return false;
    }
    *entry = (stki_bad_sample){.error = error, .row = -1, .epoch = INT64_MAX};
    stki_bad_samples_move(bad, &(stki_bad_samples){entry, entry});
    return true;
}

void stki_bad_samples_move(stki_bad_samples *target, stki_bad_samples *source)
{
    if (source->first) {
        *(target->last ? &target->last->next : &target->first) = source->first;
        target->last = source->last;
        *source = (stki_bad_samples){0};
    }
}

void stki_bad_samples_insert(stki_bad_samples *target, stki_bad_samples *source, int64_t row)
{
    for (stki_bad_sample *entry = source->first; entry; entry = entry->next) {
        entry->row = row;
    }
    if (!source->first || !target->last || target->last->row <= row) {
        stki_bad_samples_move(target, source);
        return;
    }
    stki_bad_sample **link = &target->first;
    while ((*link)->row <= row) {
        link = &(*link)->next;
    }
    source->last->next = *link;
    *link = source->first;
    *source = (stki_bad_samples){0};
}

stki_bad_samples stki_bad_samples_take_epoch(stki_bad_samples *bad, int64_t epoch)
{
    stki_bad_samples taken = {0};
    while (bad->first && bad->first->epoch <= epoch) {
        stki_bad_sample *entry = bad->first;
        bad->first = entry->next;
        bad->last = bad->first ? bad->last : NULL;
        entry->next = NULL;
        stki_bad_samples_move(&taken, &(stki_bad_samples){entry, entry});
    }
    return taken;
}

void stki_bad_samples_free(stki_bad_samples *bad)
{
    while (bad->first) {
        stki_bad_sample *entry = bad->first;
        bad->first = entry->next;
        stk_error_free(entry->error);
        free(entry);
    }
    bad->last = NULL;
}

stk_error *stki_sample_error(const stki_plan *plan, const stki_sample *sample, const char *stage,
                             const stki_failure *failure)
{
    if (sample->packet && sample->packet->origin) {
        return stki_error_new(failure, stage, sample->packet->origin, sample->id.record);
    }
    char origin[STKI_TEXT_SIZE];
    stki_plan_describe(plan, sample->id.source, sample->id.record, origin);
    return stki_error_new(failure, stage, origin, sample->id.record);
}
