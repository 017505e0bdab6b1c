/* Chains written as JSON with ' for ", and comparisons of what they give. */
#ifndef STOKER_TESTS_IMAGES_CHAINS_H
#define STOKER_TESTS_IMAGES_CHAINS_H

#include "tests/spec/fixtures.h"

#define ANY STK_DIM_ANY

#define FIELD(label, type, meaning, ...)                                                           \
    STK_OPTS(stk_field, .name = (label), .shape = SHAPE(__VA_ARGS__),                              \
             .ndim = COUNT(SHAPE(__VA_ARGS__)), .dtype = (type), .content = (meaning))

/* Adds the stages that the format gives, with commas between them. */
stk_dataset *with(stk_dataset *data, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Keeps the next stage from running as one with the last, and changes nothing else. */
stk_dataset *apart(stk_dataset *data);

/* Batches of one sample, from a fixed seed. Releases `data`. */
stk_iter *open_singly(stk_dataset *data, int32_t threads);

/* Fails unless every field of `left` is in `right`, with the same shapes and bytes. The first runs
 * inline, and the second on several threads. Releases both. */
void assert_same_samples(stk_dataset *left, stk_dataset *right);

/* Fails unless a sample is bad, with `text` in the cause. Releases `data`. */
void assert_some_sample_is_bad(stk_dataset *data, const char *text);

/* Fails unless two epochs give the same samples on any threads, on two ranks as on one, and from a
 * saved state as without it. Releases `data`, which has fixed shapes and a multiple of six records.
 */
void assert_guarantees(stk_dataset *data);

#endif
