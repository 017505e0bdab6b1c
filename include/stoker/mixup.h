/* Mixup and CutMix: stages on whole batches, which follow stk_ds_batch(). A chain may have one.
 *
 * Each pairs the first valid row with the last, the second with the one before it, and so on, and
 * draws a weight w from Beta(alpha, alpha) for each pair. It adds two fields: `other_label`, the
 * partner's label, and `label_weight` (f32), the share of the row that is still its own. Train with
 *     label_weight * loss(label) + (1 - label_weight) * loss(other_label).
 * Since rows are paired within a batch, the result depends on the batch's size and the world size.
 */
#ifndef STOKER_MIXUP_H
#define STOKER_MIXUP_H

#include <stoker/core.h>

STK_BEGIN_DECLS

typedef struct stk_mixup_opts {
    size_t struct_size;
    /** The scalar field with the label. Default "label". */
    const char *label_field;
    /** The chance that a pair is left as it is. */
    double skip_probability;
    /** If set, half of the pairs get the other method instead, with this alpha. */
    double other_alpha;
} stk_mixup_opts;

/** Blends `field` (u8, f16, bf16 or f32): w * own + (1 - w) * partner. 0 < `alpha` <= 4. */
STK_API STK_USE stk_dataset *stk_ds_mixup(stk_dataset *dataset, const char *field, double alpha,
                                          const stk_mixup_opts *opts);

/** Swaps a rectangle of about 1 - w of the image `field`; the weight is that of the exact area. */
STK_API STK_USE stk_dataset *stk_ds_cutmix(stk_dataset *dataset, const char *field, double alpha,
                                           const stk_mixup_opts *opts);

STK_END_DECLS
#endif
