/* Batching fields whose shape varies: by padding, or with the rows end to end. The builders follow
 * the rules of dataset.h, and come before stk_ds_batch(), whose options can also bucket by length.
 */
#ifndef STOKER_PAD_H
#define STOKER_PAD_H

#include <stoker/core.h>

STK_BEGIN_DECLS

typedef struct stk_pad_opts {
    size_t struct_size;
    /** The field (i64) that gets each sample's size on the first axis. Default "length". */
    const char *length_field;
    /** What to pad with. It must be exact in the field's type, and 0 for the 16-bit floats. */
    double value;
    /** For stk_ds_pad_to_longest(): rounds the first axis up to a multiple of this. */
    int64_t multiple;
    /** For stk_ds_pad_to_longest() on pixels: the field (i64 [2]) that gets each image's true
     * height and width, in place of `length_field`. */
    const char *size_field;
} stk_pad_opts;

/** Cuts or pads the first axis of `field`, at its end, to `length`. */
STK_API STK_USE stk_dataset *stk_ds_pad_to(stk_dataset *dataset, const char *field, int64_t length,
                                           const stk_pad_opts *opts);

/** Has the batch pad `field`, at the end of every axis, to the largest of its rows. */
STK_API STK_USE stk_dataset *stk_ds_pad_to_longest(stk_dataset *dataset, const char *field,
                                                   const stk_pad_opts *opts);

typedef struct stk_ragged_opts {
    size_t struct_size;
} stk_ragged_opts;

/** Has the batch join the rows of `fields`, which ends with NULL, along their first axis, and add
 *  the field `offsets` (i64, one more than the rows): row r runs from offsets[r] to offsets[r + 1].
 *  Within a sample the fields must be equally long. With values and column indices, that is CSR. */
STK_API STK_USE stk_dataset *stk_ds_ragged(stk_dataset *dataset, const char *const *fields,
                                           const char *offsets, const stk_ragged_opts *opts);

STK_END_DECLS
#endif
