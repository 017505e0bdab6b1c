/* Statistics put into words, for a terminal and for a page alike. They are not yet escaped. */
#ifndef STOKER_LIB_WORDING_SENTENCES_H
#define STOKER_LIB_WORDING_SENTENCES_H

#include <stoker/stats.h>

#include "lib/wording/figures.h"

/* An earlier report is known by this, so it cannot change. */
#define STKI_PAGE_OPENING                                                                          \
    "<!DOCTYPE html>\n<html lang=en>\n<head>\n<meta charset=utf-8>\n"                              \
    "<meta http-equiv=Content-Security-Policy "                                                    \
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"

enum {
    STKI_FIELDS_TEXT_SIZE = 512
};

typedef struct stki_sentence {
    char text[200];
} stki_sentence;

stki_sentence stki_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

stki_sentence stki_say_delivered(const stk_stats *stats);
stki_sentence stki_say_waits(const stk_stats *stats);

/* Where the workers are kept. Only for statistics that have a `numa_note`. */
stki_sentence stki_say_numa(const stk_stats *stats);

/* Where the bytes came from: storage or the page cache. */
stki_sentence stki_say_reads(const stk_stats *stats);

/* A caution if the workers had to share their cores, or "". */
stki_sentence stki_say_contention(const stk_stats *stats);

/* The gain that the advice promises, or "" if it promises none. */
stki_sentence stki_say_prediction(const stk_stats *stats);

/* A count of threads or of batches, with the tuner's reason. */
stki_sentence stki_say_choice(int64_t count, const char *reason);

/* Of all stages together. */
double stki_busy_seconds(const stk_stats *stats);

/* Such as "data f32[32x3], label i64[32]". `text` must be zeroed. */
void stki_describe_fields(const stk_batch *batch, char text[STKI_FIELDS_TEXT_SIZE]);

#endif
