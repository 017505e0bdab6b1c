#include "pipeline/exec/sample.h"

#include <stdlib.h>

bool stki_notes_add(stki_notes *notes, stk_error *error)
{
    stki_note *note = malloc(sizeof *note);
    if (!note) {
        return false;
    }
    *note = (stki_note){.error = error, .row = -1};
    stki_notes_move(notes, &(stki_notes){note, note});
    return true;
}

void stki_notes_move(stki_notes *target, stki_notes *source)
{
    if (source->first) {
        *(target->last ? &target->last->next : &target->first) = source->first;
        target->last = source->last;
        *source = (stki_notes){0};
    }
}

void stki_notes_insert(stki_notes *target, stki_notes *source, int64_t row)
{
    for (stki_note *note = source->first; note; note = note->next) {
        note->row = row;
    }
    if (!source->first || !target->last || target->last->row <= row) {
        stki_notes_move(target, source);
        return;
    }
    stki_note **link = &target->first;
    while ((*link)->row <= row) {
        link = &(*link)->next;
    }
    source->last->next = *link;
    *link = source->first;
    *source = (stki_notes){0};
}

void stki_notes_free(stki_notes *notes)
{
    while (notes->first) {
        stki_note *note = notes->first;
        notes->first = note->next;
        stk_error_free(note->error);
        free(note);
    }
    notes->last = NULL;
}

stk_error *stki_sample_error(const stki_plan *plan, const stki_sample *sample, const char *stage,
                             const stki_failure *failure)
{
    if (sample->packet && sample->packet->origin) {
        return stki_error_new(failure, stage, sample->packet->origin, sample->visit.record);
    }
    char origin[STKI_TEXT_SIZE];
    stki_plan_describe(plan, sample->visit.leaf, sample->visit.record, origin);
    return stki_error_new(failure, stage, origin, sample->visit.record);
}
