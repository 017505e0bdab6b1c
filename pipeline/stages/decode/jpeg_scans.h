/* Finds the scans of a progressive JPEG, with their tables, and checks their progression. */
#ifndef STOKER_PIPELINE_STAGES_DECODE_JPEG_SCANS_H
#define STOKER_PIPELINE_STAGES_DECODE_JPEG_SCANS_H

#include "kernels/jpeg/progressive.h"
#include "pipeline/stages/decode/jpeg_layout.h"

enum {
    /* Encoders write about ten. Each has its tables in memory at the same time. */
    STKI_MOST_SCANS = 64
};

typedef struct stki_jpeg_scan {
    stki_pass_kind kind;
    stki_pass pass; /* the caller gives its blocks their targets */
    /* In MCUs, which in a scan of one component are single blocks. */
    size_t columns;
    size_t rows;
    size_t restart_interval; /* all the MCUs, if there are no restart markers */
    size_t until_restart;
    /* In bits: where the next restart interval starts, and where it and each later one ends. */
    const uint32_t *bounds;
} stki_jpeg_scan;

typedef struct stki_jpeg_scans {
    stki_jpeg_scan *scans[STKI_MOST_SCANS];
    size_t count;
} stki_jpeg_scans;

/* `header` has been read, and its source stands at the first scan's data. False unless at most
 * `max_scans` give each bit of each coefficient once and in order, with just the markers that they
 * should have. Also false with no memory. */
bool stki_jpeg_scans_read(stki_jpeg_scans *scans, const struct jpeg_decompress_struct *header,
                          const stki_jpeg_layout *layout, const stki_jpeg_kernels *kernels,
                          int64_t max_scans, stki_arena *scratch);

#endif
