/* A zip is one source to the order: its records are its positions. A program runs the steps of both
 * its sides, each on the record that stands at that position of the side. */
#ifndef STOKER_PIPELINE_PLAN_ZIP_H
#define STOKER_PIPELINE_PLAN_ZIP_H

#include "pipeline/plan/order.h"

/* Where a step lies among zips, which may be nested. */
typedef struct stki_zip_side {
    const stki_order *order;
    const struct stki_zip_side *outer; /* or NULL */
    uint64_t salt;                     /* so that like stages on two sides draw apart */
} stki_zip_side;

/* The order of side 0 or 1 of `zip`. */
const stki_order *stki_zip_order(const stk_dataset *zip, int side);

/* The record of the side that stands at `position` of the outermost zip. */
int64_t stki_zip_record(const stki_zip_side *side, int64_t position);

#endif
