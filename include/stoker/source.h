/* Sources that a program supplies: arrays in memory, and callbacks. For files, see files.h.
 *
 * Every source adds the field `index` (i64): the record's number in that source.
 */
#ifndef STOKER_SOURCE_H
#define STOKER_SOURCE_H

#include <stoker/call.h>
#include <stoker/core.h>

STK_BEGIN_DECLS

typedef struct stk_arrays_opts {
    size_t struct_size;
    /** Runs once with `user`, when the arrays are no longer needed, also if the builder fails. */
    void (*destroy)(void *user);
    void *user;
    /** An entry for each field. One that is not NULL has `length` + 1 numbers that never fall, and
     *  is not copied: record r is the rows from offsets[r] up to offsets[r + 1] of that array, as
     *  in CSR. The field's first dimension is then STK_DIM_ANY. Since 1.1. */
    const int64_t *const *offsets;
} stk_arrays_opts;

/** `length` records. `data[i]` holds that many dense rows of `fields[i]`, whose shape is fixed;
 *  `fields` ends with NULL. The arrays are not copied, and must not change while in use. */
STK_API STK_USE stk_dataset *stk_from_arrays(const stk_field *const *fields,
                                             const void *const *data, int64_t length,
                                             const stk_arrays_opts *opts);

/** Fills every output for `record`, under the rules in call.h. */
typedef stk_status (*stk_record_fn)(stk_call *call, void *user, int64_t record);

/** `length` records that `read` gives by number, in parallel. `fields` ends with NULL. */
STK_API STK_USE stk_dataset *stk_from_callback(const stk_field *const *fields, int64_t length,
                                               stk_record_fn read, void *user,
                                               const stk_fn_opts *opts);

/** Records that can only be read in sequence. Calls on one reader never overlap, but may come from
 *  different threads. */
typedef struct stk_generator {
    size_t struct_size;
    /** Starts a pass from the first record; `*reader` is handed to the others. If it is NULL, the
     *  reader is NULL, and the generator can be neither repeated nor opened twice. */
    stk_status (*open)(void *user, void **reader);
    /** Fills every output and returns STK_OK, or returns STK_END. After STK_E_DATA the reader must
     *  stand at the following record. Required. */
    stk_status (*next)(stk_call *call, void *user, void *reader);
    /** Ends a pass that `open` started. */
    void (*close)(void *user, void *reader);
    /** Where the next record starts, and a move to such a place. Saving state needs both. */
    uint64_t (*tell)(void *user, void *reader);
    stk_status (*seek)(void *user, void *reader, uint64_t place);
    /** Runs after `open` and before any `seek`, for a generator with a new order in each epoch. It
     *  gets the iterator's seed and the epoch's number. Beneath a repeat that is not the last
     * change of order, `epoch` is only sure to differ from pass to pass. May be NULL. Since 1.1. */
    stk_status (*begin)(void *user, void *reader, uint64_t seed, uint64_t epoch);
} stk_generator;

/** A stream of the records of `generator`. `fields` ends with NULL. Of `opts`, the two worker
 *  functions must be NULL. */
STK_API STK_USE stk_dataset *stk_from_generator(const stk_field *const *fields,
                                                const stk_generator *generator, void *user,
                                                const stk_fn_opts *opts);

STK_END_DECLS
#endif
