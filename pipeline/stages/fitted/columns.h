/* A field seen as columns: of numbers, or of categories. */
#ifndef STOKER_PIPELINE_STAGES_FITTED_COLUMNS_H
#define STOKER_PIPELINE_STAGES_FITTED_COLUMNS_H

#include "lib/base/element.h"
#include "lib/text/utf8.h"
#include "pipeline/chain/node.h"

/* A field of numbers with a fixed shape, and how many it has. */
stk_status stki_need_dense(const stk_dataset *dataset, const char *name, const stk_field **field,
                           int64_t *count, stki_failure *failure);

/* The two fields of sparse rows. */
stk_status stki_need_sparse(const stk_dataset *dataset, const char *values, const char *indices,
                            stki_failure *failure);

/* A text, or integers with a fixed shape. */
stk_status stki_need_categories(const stk_dataset *dataset, const char *name,
                                const stk_field **field, stki_failure *failure);

/* Fails unless the parameter `name` has `count` finite numbers. */
stk_status stki_check_column_values(const stki_list *list, const char *name, const char *field,
                                    int64_t count, stki_failure *failure);

/* The header's names for the columns of `field`, as a list of texts; empty if there are none. */
stki_list stki_column_names(const stk_dataset *dataset, const char *field);

/* Fails if the source has other names for them than `fitted`, which may be NULL. */
stk_status stki_check_column_names(const stk_dataset *dataset, const char *field,
                                   const char *const *fitted, stki_failure *failure);

/* The entry in a table of parameters for those names. */
#define STKI_COLUMNS_PARAM(arguments)                                                              \
    {                                                                                              \
        STKI_PARAM(arguments, columns, NAMES),                                                     \
            "The columns that it was fitted on; a source whose header has others is refused"       \
    }

static inline double stki_column_value(const void *numbers, int64_t index, stk_dtype dtype)
{
    return dtype == STK_F64   ? ((const double *)numbers)[index]
           : dtype == STK_F32 ? ((const float *)numbers)[index]
                              : (double)stki_element_load(numbers, (size_t)index, dtype);
}

/* The categories in one sample's value. */
typedef struct stki_cells {
    stki_span rest;
    /* 0 for a text, whose cells have a NUL between them. */
    stk_dtype dtype;
    bool has_ended;
    char digits[sizeof "-9223372036854775808"];
} stki_cells;

stki_cells stki_cells_of(const stk_field *field, const void *data, size_t bytes);

/* False past the last. `*cell` lasts until the next call. */
bool stki_cells_next(stki_cells *cells, stki_span *cell);

/* Trimmed, and empty however a missing value is spelt. */
stki_span stki_category_of(stki_span cell);

#endif
