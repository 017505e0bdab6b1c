/* Puts images into a chain, and takes what comes out. The field is always "image". */
#ifndef STOKER_TESTS_IMAGES_HARNESS_H
#define STOKER_TESTS_IMAGES_HARNESS_H

#include "pipeline/stages/decode/decoder.h"
#include "tests/support/jpeg.h"
#include "tests/support/support.h"

/* One sample's field. */
typedef struct blob {
    uint8_t *data;
    size_t size;
    int64_t shape[3];
} blob;

/* `copies` samples that all hold `value`, which is copied. */
stk_dataset *copies_of(const stk_field *field, blob value, int64_t copies);
stk_dataset *copies_of_file(blob file, int64_t copies);

blob jpeg_blob(int height, int width, const jpeg_style *style);

/* Every sample's bytes in a row, with the last one's shape; free() the data. Releases `dataset`. */
blob collect(stk_dataset *dataset, uint64_t seed);

/* Checks that the two are equal, and frees them. */
void assert_same(blob left, blob right);

/* Checks that the first sample fails in this way. Releases `dataset`. */
void assert_sample_fails(stk_dataset *dataset, stk_status status, const char *text);

/* Decodes `region`, or all if that is NULL, from an exactly sized copy of the first `size` bytes,
 * with one decoder that all calls share. `opts` may be NULL. On failure, `*pixels` has no data. */
stk_status decode_part(blob file, size_t size, const stki_region *region,
                       const stk_decode_opts *opts, blob *pixels, stki_failure *failure);

/* The same for a whole file that must decode. */
blob decoded(blob file, const stki_region *region, const stk_decode_opts *opts);

/* Checks that the whole file is a bad sample, with `text` in the cause. */
void assert_bad_file(blob file, const stk_decode_opts *opts, const char *text);

/* A copy of a part of RGB pixels. */
blob cropped(blob pixels, stki_region region);

/* Checks that `count` random regions of the file are those parts of `whole`. */
void check_random_regions(blob file, blob whole, int count);

/* Checks the pixels, a region of them, and that no cut of more than `spare` bytes goes unnoticed.
 */
void check_file(blob file, const uint8_t *rgb, int64_t height, int64_t width, size_t spare);

/* A group's set-up and tear-down, for the shared decoder. */
int open_decoder(void **state);
int close_decoder(void **state);

#endif
