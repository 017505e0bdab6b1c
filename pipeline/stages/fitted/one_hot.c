/* The stage that turns categories into columns of 0 and 1. */
#include <inttypes.h>
#include <stdlib.h>

#include "lib/text/string_table.h"
#include "pipeline/stages/fitted/columns.h"

typedef struct encoder {
    /* Only its type and content are used. */
    stk_field field;
    /* The numbers that go before the categories, and both together. */
    int64_t leading;
    int64_t width;
    int64_t count;
    stki_string_table columns[];
} encoder;

static void destroy(void *state)
{
    encoder *self = state;
    for (int64_t column = 0; column < self->count; column++) {
        stki_string_table_free(&self->columns[column]);
    }
    free(self);
}

static stk_status copy_leading(stk_call *call, int64_t count, float *output)
{
    const stk_tensor *input = stk_call_input(call, 1);
    for (int64_t at = 0; at < count; at++) {
        double value = stki_column_value(input->data, at, input->dtype);
        output[at] = (float)value;
        if (isinf(output[at]) && isfinite(value)) {
            return stki_fail(stki_call_failure(call), STK_E_DATA,
                             "field \"%s\" has %g, which f32 cannot hold", input->name, value);
        }
    }
    return STK_OK;
}

static stk_status run(stk_call *call, void *state)
{
    const encoder *self = state;
    float *output = stk_call_output(call, 0, NULL);
    if (!output) {
        return STK_E_NOMEM;
    }
    STKI_TRY(self->leading > 0 ? copy_leading(call, self->leading, output) : STK_OK);
    output += self->leading;
    memset(output, 0, (size_t)(self->width - self->leading) * sizeof *output);
    const stk_tensor *input = stk_call_input(call, 0);
    stki_cells cells = stki_cells_of(&self->field, input->data, input->bytes);
    int64_t column = 0;
    for (stki_span cell; stki_cells_next(&cells, &cell); column++) {
        if (column < self->count) {
            int32_t place = stki_string_table_find(&self->columns[column], cell);
            if (place >= 0) {
                output[place] = 1;
            }
            output += self->columns[column].count;
        }
    }
    return column == self->count ? STK_OK
                                 : stki_fail(stki_call_failure(call), STK_E_DATA,
                                             "field \"%s\" has %" PRId64
                                             " cells, but there are categories for %" PRId64,
                                             input->name, column, self->count);
}

typedef struct one_hot_arguments {
    const char *field;
    const char *const *categories;
    stki_list counts;
    const char *into;
    const char *const *columns;
} one_hot_arguments;

static stk_status add_category(stki_string_table *column, const char *category,
                               stki_failure *failure)
{
    int32_t id;
    int32_t known = column->count;
    STKI_TRY(stki_string_table_add(column, stki_category_of(stki_span_of(category)), &id, failure));
    return id == known ? STK_OK
                       : stki_fail(failure, STK_E_INVALID,
                                   "a column has the category \"%.100s\" twice; all spellings of a "
                                   "missing value are one",
                                   category);
}

static stk_status add_columns(encoder *self, const one_hot_arguments *given, stki_failure *failure)
{
    const char *const *next = given->categories;
    const double *counts = given->counts.items;
    bool adds_up = true;
    for (int64_t column = 0; column < self->count; column++) {
        stki_string_table *table = &self->columns[column];
        for (; *next && (!counts || table->count < counts[column]); next++) {
            STKI_TRY(add_category(table, *next, failure));
        }
        adds_up &= !counts || table->count == counts[column];
        self->width += table->count;
    }
    if (!adds_up || *next) {
        return stki_fail(failure, STK_E_INVALID,
                         "counts must be whole numbers that add up to the number of categories");
    }
    return self->width > 0 ? STK_OK : stki_fail(failure, STK_E_INVALID, "there are no categories");
}

static uint64_t hash_categories(const encoder *self)
{
    uint64_t hash = 0;
    for (const stki_string_table *table = self->columns; table < self->columns + self->count;
         table++) {
        hash = stki_combine(hash, (uint64_t)table->count);
        for (int32_t id = 0; id < table->count; id++) {
            hash = stki_combine_text(hash, stki_string_table_at(table, id).data);
        }
    }
    return hash;
}

static stk_status build(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const one_hot_arguments *given = arguments;
    const stk_field *field;
    const stk_field *numbers = NULL;
    int64_t leading = 0;
    const char *into = given->into ? given->into : given->field;
    STKI_TRY(stki_need_categories(*dataset, given->field, &field, failure));
    STKI_TRY(stki_check_column_names(*dataset, field->name, given->columns, failure));
    if (strcmp(into, field->name) != 0 && stk_ds_field(*dataset, into)) {
        STKI_TRY(stki_need_dense(*dataset, into, &numbers, &leading, failure));
    }
    const int64_t count = given->counts.items ? given->counts.count : 1;
    encoder *self = calloc(1, sizeof *self + (size_t)count * sizeof *self->columns);
    if (!self) {
        return stki_fail_memory(failure);
    }
    *self = (encoder){*field, leading, .width = leading, .count = count};
    if (add_columns(self, given, failure) != STK_OK) {
        destroy(self);
        return failure->status;
    }
    const stk_field output = {sizeof output, into, &self->width, .ndim = 1, .dtype = STK_F32};
    const stki_stage stage = {
        .kind = "one_hot",
        .name = "prepare",
        .settings = hash_categories(self),
        .flags = STKI_STAGE_CONSUMES_INPUTS,
        .inputs = (const char *const[]){field->name, numbers ? into : NULL, NULL},
        .outputs = (const stk_field *const[]){&output, NULL},
        .state = self,
        .run = run,
        .destroy = destroy,
    };
    *dataset = stki_ds_stage(*dataset, &stage);
    return STK_OK;
}

const stki_definition stki_def_one_hot = {
    "one_hot",
    "Replaces categories by f32 with a 1 for each; one that is not listed gives only zeros",
    (const stki_param[]){
        {STKI_PARAM(one_hot_arguments, field, TEXT),
         "A text, with a NUL between its cells if it has several; or integers",
         .is_required = true},
        {STKI_PARAM(one_hot_arguments, categories, NAMES),
         "Those of each cell in turn; an empty one stands for a missing value",
         .is_required = true},
        {STKI_PARAM(one_hot_arguments, counts, NUMBERS),
         "How many of them belong to each cell; by default there is one cell"},
        {STKI_PARAM(one_hot_arguments, into, TEXT),
         "The field that gets them, after the numbers that it has; by default, the same field"},
        STKI_COLUMNS_PARAM(one_hot_arguments),
        {0},
    },
    STKI_ARGUMENTS(one_hot_arguments),
    .build = build,
};
