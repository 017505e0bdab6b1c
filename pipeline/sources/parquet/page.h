/* A page's header, and the runs in which levels and indices are stored. */
#ifndef STOKER_PIPELINE_SOURCES_PARQUET_PAGE_H
#define STOKER_PIPELINE_SOURCES_PARQUET_PAGE_H

#include "pipeline/sources/parquet/footer.h"

enum {
    STKI_PARQUET_DATA_PAGE = 0,
    STKI_PARQUET_DICTIONARY_PAGE = 2,
    STKI_PARQUET_DATA_PAGE_V2 = 3,
    /* Before each string, and before the levels of version 1. */
    STKI_PARQUET_LENGTH_SIZE = 4
};

typedef struct stki_parquet_header {
    int64_t kind;
    /* Of the header itself, and of what follows it. */
    int64_t header_size;
    int64_t size;
    int64_t unpacked_size;
    /* Nulls and empty lists count too. */
    int64_t values;
    int64_t encoding;
    /* Version 1 */
    int64_t definition_encoding;
    int64_t repetition_encoding;
    /* Version 2 */
    int64_t rows;
    int64_t definition_size;
    int64_t repetition_size;
    bool is_uncompressed;
    bool has_checksum;
    uint32_t checksum;
} stki_parquet_header;

/* Of a page that may take `room` bytes, `size` are given. STK_END if the header needs more of them,
 * and STK_E_DATA if it is damaged. */
stk_status stki_parquet_parse_header(const uint8_t *bytes, int64_t size, int64_t room,
                                     stki_parquet_header *header);

/* The rows in a data page, or -1 if only its levels can tell. */
int64_t stki_parquet_page_rows(const stki_parquet_header *header, const stki_parquet_leaf *leaf);

/* Takes bytes off the start of `rest`: `size` of them, or as many as a length before them says. */
bool stki_parquet_take(stki_span *rest, int64_t size, stki_span *taken);
bool stki_parquet_take_prefixed(stki_span *rest, stki_span *taken);

/* Takes the levels off the start of a data page's bytes. False if they are not all there. */
bool stki_parquet_take_levels(const stki_parquet_header *header, const stki_parquet_leaf *leaf,
                              stki_span *rest, stki_span *repetitions, stki_span *definitions);

/* Decodes `count` numbers of `bits` each. False if the runs end too soon. */
bool stki_parquet_decode_runs(stki_span runs, int bits, uint32_t *numbers, int64_t count);

/* The same for levels of up to `highest`. */
bool stki_parquet_decode_levels(stki_span runs, uint32_t highest, uint32_t *levels, int64_t count);

/* Whether strings may leave so many bytes of their page unused. fastparquet adds eight. */
static inline bool stki_parquet_is_padding(int64_t size)
{
    return size == 0 || size == 8;
}

#endif
