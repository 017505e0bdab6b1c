/* On a CUDA device, a column whose last stage can be split is uploaded as bytes, and a kernel
 * finishes it. The workers then simply see a column of bytes, written by the same stage. */
#include "pipeline/plan/plan.h"

static const stki_step *writer_of(const stki_program *program, int32_t column)
{
    return &program->steps[program->values[program->column_values[column]].writer];
}

static bool is_read_by_a_step(const stki_program *program, int32_t value)
{
    for (int32_t step = 0; step < program->step_count; step++) {
        for (int32_t index = 0; index < program->steps[step].input_count; index++) {
            if (program->steps[step].inputs[index] == value) {
                return true;
            }
        }
    }
    return false;
}

/* The stage that writes `column` last for every source, if nothing on the CPU needs its result. */
static const stki_stage *find_last_stage(const stki_plan *plan, int32_t column)
{
    if (plan->columns[column].kind != STKI_COLUMN_FIXED || column == plan->bucket_column) {
        return NULL;
    }
    const stki_stage *stage = writer_of(plan->programs, column)->stage;
    for (int32_t number = 0; number < plan->program_count; number++) {
        const stki_program *program = &plan->programs[number];
        if (writer_of(program, column)->stage != stage ||
            is_read_by_a_step(program, program->column_values[column])) {
            return NULL;
        }
    }
    return stage;
}

static void apply_split(stki_plan *plan, int32_t index, const stki_finish *finish)
{
    stki_column *column = &plan->columns[index];
    column->finish = finish;
    column->row_bytes = stki_finish_row_bytes(finish);
    column->field = (stk_field){.struct_size = sizeof column->field,
                                .name = column->field.name,
                                .shape = &column->row_bytes,
                                .ndim = 1,
                                .dtype = STK_U8};
    for (int32_t number = 0; number < plan->program_count; number++) {
        stki_program *program = &plan->programs[number];
        stki_value_plan *value = &program->values[program->column_values[index]];
        value->field = &column->field;
        value->fixed_bytes = column->row_bytes;
        value->is_split = true;
    }
}

stk_status stki_plan_finishing(stki_plan *plan, stki_failure *failure)
{
    for (int32_t column = 0; column < plan->field_count; column++) {
        const stki_stage *stage = find_last_stage(plan, column);
        const stki_program *first = plan->programs;
        stki_finish finish;
        if (!stage || !stage->split ||
            !stage->split(stage->state, first->values[first->column_values[column]].field,
                          &finish)) {
            continue;
        }
        finish.mixes = plan->batch_stage && plan->batch_stage_columns[0] == column;
        const stki_finish *kept = stki_arena_copy(&plan->arena, &finish, sizeof finish);
        if (!kept) {
            return stki_fail_memory(failure);
        }
        apply_split(plan, column, kept);
    }
    return STK_OK;
}
