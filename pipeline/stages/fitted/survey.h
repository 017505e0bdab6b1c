/* What one pass over a dataset shows about its columns. Workers only deliver the samples. They are
 * added up in their order on the calling thread, so no bit depends on the number of threads. */
#ifndef STOKER_PIPELINE_STAGES_FITTED_SURVEY_H
#define STOKER_PIPELINE_STAGES_FITTED_SURVEY_H

#include "lib/text/string_table.h"
#include "pipeline/stages/fitted/columns.h"

enum {
    /* Of a field of numbers, and of the categories in a field. */
    STKI_MOST_FITTED_COLUMNS = 1 << 21,
    /* The distinct values that are counted in a column. Later ones are passed over. */
    STKI_MOST_TALLIED = 1 << 20
};

/* Of a column's finite values. */
typedef struct stki_moments {
    int64_t count;
    double mean;
    /* The sum of the squared distances from the mean. */
    double squares;
    double largest_magnitude;
    int64_t infinities;
    /* The values themselves, if they are kept. */
    double *values;
    size_t capacity;
} stki_moments;

typedef struct stki_tally {
    stki_string_table categories;
    int64_t *counts;
    size_t capacity;
} stki_tally;

typedef struct stki_surveyed {
    const stk_field *field;
    /* For sparse rows; else NULL. */
    const char *indices;
    bool keeps_values;
    bool has_categories;
    /* Of columns. For categories, the first sample decides. */
    int64_t count;
    stki_moments *moments;
    stki_tally *tallies;
} stki_surveyed;

/* Fill in `fields`, up to their `count`; the rest starts as zeros. */
typedef struct stki_survey {
    stki_surveyed *fields;
    int32_t field_count;
    int64_t rows;
    /* The iterator's own, which names the stage and the sample. */
    stk_error *error;
} stki_survey;

/* `dataset` is borrowed. */
stk_status stki_survey_run(stki_survey *survey, stk_dataset *dataset, int32_t threads,
                           stki_failure *failure);

/* Frees what the survey found, and ends a public function with the error that says most. */
stk_status stki_survey_end(stki_survey *survey, stk_status status, const stki_failure *failure,
                           stk_error **error);

#endif
