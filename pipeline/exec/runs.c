#include "pipeline/exec/runs.h"

#include <stdlib.h>

stki_run *stki_runs_add(stki_runs *runs)
{
    stki_run *run = runs->spent;
    if (run) {
        runs->spent = run->next;
    } else if ((run = calloc(1, sizeof *run))) {
        run->next_made = runs->made;
        runs->made = run;
    } else {
        return NULL;
    }
    run->next = NULL;
    run->phase = STKI_RUN_BUSY;
    run->epoch = runs->epoch;
    run->position = runs->position;
    run->placed = 0;
    run->references = 1;
    run->ends_epoch = false;
    *(runs->newest ? &runs->newest->next : &runs->oldest) = run;
    runs->newest = run;
    runs->unplaced++;
    return run;
}

void stki_runs_release(stki_runs *runs, stki_run *run)
{
    if (--run->references == 0) {
        run->next = runs->spent;
        runs->spent = run;
    }
}

void stki_runs_retire_oldest(stki_runs *runs)
{
    stki_run *run = runs->oldest;
    runs->oldest = run->next;
    if (!runs->oldest) {
        runs->newest = NULL;
    }
    runs->unplaced--;
    stki_runs_release(runs, run);
}

bool stki_run_allocate(stki_run *run, const stki_plan *plan, int64_t count, int32_t register_count)
{
    size_t values = (size_t)plan->most_values;
    stki_value *all_values =
        stki_arena_take(&run->arena, (size_t)count * values * sizeof *all_values);
    run->samples = stki_arena_take(&run->arena, (size_t)count * sizeof *run->samples);
    run->registers =
        stki_arena_take(&run->arena, (size_t)(count * register_count) * sizeof(int64_t));
    if (!all_values || !run->samples || !run->registers) {
        run->error = (stk_error *)&stki_error_no_memory;
        return false;
    }
    for (size_t index = 0; index < (size_t)count; index++) {
        run->samples[index] = (stki_sample){.values = all_values + index * values, .run = run};
    }
    return true;
}

void stki_run_note_prepared(stki_run *run, stki_budget *budget)
{
    run->phase = STKI_RUN_PREPARED;
    budget->run_bytes -= run->bytes;
    run->bytes = (int64_t)stki_arena_capacity(&run->arena);
    budget->run_bytes += run->bytes;
}

void stki_run_clear(stki_run *run)
{
    for (int64_t index = 0; index < run->count; index++) {
        stk_error_free(run->samples[index].error);
        stki_bad_samples_free(&run->samples[index].bad);
    }
    run->count = 0;
    stk_error_free(run->error);
    run->error = NULL;
    stki_arena_reset(&run->arena);
}

void stki_runs_free(stki_runs *runs)
{
    while (runs->made) {
        stki_run *run = runs->made;
        runs->made = run->next_made;
        stki_run_clear(run);
        stki_arena_free(&run->arena);
        free(run);
    }
}
