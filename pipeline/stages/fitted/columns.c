#include "pipeline/stages/fitted/columns.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/text/number.h"
#include "pipeline/chain/schema.h"

static stk_status need_uncollated(const stk_dataset *dataset, const char *name,
                                  const stk_field **field, stki_failure *failure)
{
    STKI_TRY(stki_ds_need_field(dataset, name, field, failure));
    return stki_node_collation(dataset, name)
               ? stki_fail(failure, STK_E_UNSUPPORTED, "put it before pad_to_longest or ragged")
               : STK_OK;
}

stk_status stki_need_dense(const stk_dataset *dataset, const char *name, const stk_field **field,
                           int64_t *count, stki_failure *failure)
{
    STKI_TRY(need_uncollated(dataset, name, field, failure));
    if ((*field)->content != STK_CONTENT_PLAIN) {
        return stki_fail(failure, STK_E_INVALID, "field \"%s\" holds %s, not columns of numbers",
                         name, (*field)->content == STK_CONTENT_TEXT ? "text" : "image data");
    }
    if (!stki_field_is_fixed(*field)) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" has no fixed shape; sparse rows can only be scaled, by "
                         "standardize with their indices",
                         name);
    }
    *count = stki_shape_bytes(*field, (*field)->shape) / (int64_t)stk_dtype_size((*field)->dtype);
    return STK_OK;
}

stk_status stki_need_sparse(const stk_dataset *dataset, const char *values, const char *indices,
                            stki_failure *failure)
{
    const stk_field *numbers;
    const stk_field *places;
    STKI_TRY(need_uncollated(dataset, values, &numbers, failure));
    STKI_TRY(need_uncollated(dataset, indices, &places, failure));
    return numbers->ndim == 1 && numbers->content == STK_CONTENT_PLAIN && places->ndim == 1 &&
                   places->dtype == STK_I32
               ? STK_OK
               : stki_fail(failure, STK_E_INVALID,
                           "for sparse rows, \"%s\" must be a list of numbers, and \"%s\" of i32",
                           values, indices);
}

stk_status stki_need_categories(const stk_dataset *dataset, const char *name,
                                const stk_field **field, stki_failure *failure)
{
    STKI_TRY(need_uncollated(dataset, name, field, failure));
    bool are_integers = (*field)->content == STK_CONTENT_PLAIN &&
                        !stki_dtype_is_real((*field)->dtype) && stki_field_is_fixed(*field);
    return are_integers || (*field)->content == STK_CONTENT_TEXT
               ? STK_OK
               : stki_fail(failure, STK_E_INVALID,
                           "field \"%s\" has no categories, which are a text or a fixed number of "
                           "integers",
                           name);
}

stk_status stki_check_column_values(const stki_list *list, const char *name, const char *field,
                                    int64_t count, stki_failure *failure)
{
    if (list->count != count) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" has %" PRId64 " numbers, but %s has %" PRId64, field, count,
                         name, list->count);
    }
    for (int64_t index = 0; index < count; index++) {
        if (!isfinite(((const double *)list->items)[index])) {
            return stki_fail(failure, STK_E_INVALID, "number %" PRId64 " of %s is not finite",
                             index, name);
        }
    }
    return STK_OK;
}

stki_list stki_column_names(const stk_dataset *dataset, const char *field)
{
    const stki_source *source = stki_ds_first_source(dataset);
    if (source && strcmp(field, "data") == 0) {
        return (stki_list){source->column_names, source->column_name_count};
    }
    if (source && strcmp(field, STKI_WORDS_FIELD) == 0) {
        return (stki_list){source->word_names, source->word_name_count};
    }
    return (stki_list){0};
}

stk_status stki_check_column_names(const stk_dataset *dataset, const char *field,
                                   const char *const *fitted, stki_failure *failure)
{
    const stki_list names = stki_column_names(dataset, field);
    for (int64_t at = 0; fitted && names.count > 0 && (at < names.count || fitted[at]); at++) {
        const char *name = at < names.count ? ((const char *const *)names.items)[at] : NULL;
        if (!name || !fitted[at] || !stki_span_is(stki_span_of(name), fitted[at])) {
            return stki_fail(failure, STK_E_INVALID,
                             "column %" PRId64 " of field \"%s\" is %.100s, but it was fitted on "
                             "%.100s; open the file `like` the training set",
                             at, field, name ? name : "missing", fitted[at] ? fitted[at] : "none");
        }
    }
    return STK_OK;
}

stki_span stki_category_of(stki_span cell)
{
    cell = stki_span_trim(cell);
    return stki_is_missing_value(cell) ? stki_span_of("") : cell;
}

stki_cells stki_cells_of(const stk_field *field, const void *data, size_t bytes)
{
    bool is_text = field->content == STK_CONTENT_TEXT;
    return (stki_cells){.rest = {bytes > 0 ? data : "", bytes},
                        .dtype = is_text ? 0 : field->dtype,
                        .has_ended = !is_text && bytes == 0};
}

bool stki_cells_next(stki_cells *cells, stki_span *cell)
{
    if (cells->has_ended) {
        return false;
    }
    size_t size;
    if (cells->dtype) {
        size = stk_dtype_size(cells->dtype);
        snprintf(cells->digits, sizeof cells->digits, "%.0Lf",
                 stki_element_load(cells->rest.data, 0, cells->dtype));
        *cell = stki_span_of(cells->digits);
    } else {
        size = strnlen(cells->rest.data, cells->rest.size);
        *cell = stki_category_of((stki_span){cells->rest.data, size});
    }
    cells->has_ended = size == cells->rest.size;
    cells->rest = stki_span_after(cells->rest, size + (!cells->dtype && !cells->has_ended));
    return true;
}
