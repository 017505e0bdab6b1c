/* Draws a batch: each sample's images side by side, with their masks, boxes and keypoints. */
#ifndef STOKER_BENCH_PROGRAMS_PIPEBENCH_SHEET_H
#define STOKER_BENCH_PROGRAMS_PIPEBENCH_SHEET_H

#include "bench/programs/common/consumer.h"

enum {
    SHEET_CHANNELS = 3,
    SHEET_GAP = 4,
    SHEET_BACKGROUND = 0x30
};

/* RGB rows as PNG has them: each after a zero byte, which means "not filtered". */
typedef struct contact_sheet {
    unsigned char *bytes;
    int64_t width;
    int64_t height;
    int64_t stride;
    int64_t columns; /* of samples */
} contact_sheet;

/* Whether the field is an image of u8. */
bool sheet_draws(const stk_field *field);

/* `samples` has the batch's fields as they were before batching. At least one must be drawn, and
 * those that are must have their channels last. Free the result's bytes. */
contact_sheet sheet_draw(const stk_dataset *samples, const stk_batch *batch,
                         cli_consumer *consumer);

#endif
