#include "pipeline/sources/parquet/codecs.h"

#include <pthread.h>

#include <zlib.h>
#ifdef STKI_WITH_ZSTD
#include <zstd.h>
#include <zstd_errors.h>
#endif

#include "lib/base/arith.h"
#include "lib/base/library.h"

enum {
    SNAPPY = 1,
    GZIP = 2,
    ZSTD = 6,
    /* For inflateInit2(): either kind of header. */
    ANY_HEADER = 32
};

static const struct {
    const char *name;
    /* The most bytes that one can stand for; 0 if it is not read. */
    int64_t ratio;
} codecs[] = {
    {"nothing", 1},  {"snappy", 22}, {"gzip", 1032}, {"LZO", 0}, {"Brotli", 0}, {"LZ4", 0},
#ifdef STKI_WITH_ZSTD
    {"zstd", 32768},
#else
    {"zstd, which this build of Stoker lacks", 0},
#endif
    {"LZ4", 0},
};

/* Snappy needs libstdc++, so it is not linked. Its one function here has never changed. */
static struct snappy_library {
    int (*snappy_uncompress)(const char *input, size_t size, char *output, size_t *output_size);
} snappy;

static stk_status load_snappy(stki_failure *failure)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static const stki_library_entry entries[] = {
        STKI_LIBRARY_ENTRY(struct snappy_library, snappy_uncompress)};
    void *handle;
    pthread_mutex_lock(&lock);
    bool is_loaded =
        snappy.snappy_uncompress ||
        (stki_library_open((const char *const[]){"libsnappy.so.1", NULL}, &handle, failure) ==
             STK_OK &&
         stki_library_fill(handle, entries, STKI_COUNT(entries), &snappy, failure) == STK_OK);
    pthread_mutex_unlock(&lock);
    return is_loaded ? STK_OK
                     : stki_fail(failure, STK_E_UNSUPPORTED,
                                 "it is compressed with snappy, but there is no libsnappy.so.1; "
                                 "on Debian, install libsnappy1v5");
}

stk_status stki_parquet_codec_check(int32_t codec, stki_failure *failure)
{
    bool is_known = (size_t)codec < STKI_COUNT(codecs);
    if (!is_known || codecs[codec].ratio == 0) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "it is compressed with %s; write the file with snappy or gzip",
                         is_known ? codecs[codec].name : "an unknown codec");
    }
    return codec == SNAPPY ? load_snappy(failure) : STK_OK;
}

bool stki_parquet_codec_may_give(int32_t codec, int64_t size, int64_t unpacked_size)
{
    return unpacked_size <= stki_multiply_capped(size, codecs[codec].ratio);
}

/* A page may hold several members. */
static stk_status inflate_all(const uint8_t *input, size_t size, uint8_t *output, size_t room)
{
    z_stream stream = {.next_in = (uint8_t *)input,
                       .avail_in = (uInt)size,
                       .next_out = output,
                       .avail_out = (uInt)room};
    if (inflateInit2(&stream, MAX_WBITS + ANY_HEADER) != Z_OK) {
        return STK_E_NOMEM;
    }
    int result = inflate(&stream, Z_FINISH);
    while (result == Z_STREAM_END && stream.avail_in > 0 && inflateReset(&stream) == Z_OK) {
        result = inflate(&stream, Z_FINISH);
    }
    inflateEnd(&stream);
    return result == Z_MEM_ERROR                             ? STK_E_NOMEM
           : result == Z_STREAM_END && stream.avail_out == 0 ? STK_OK
                                                             : STK_E_DATA;
}

stk_status stki_parquet_decompress(int32_t codec, const uint8_t *input, size_t size,
                                   uint8_t *output, size_t output_size, stki_failure *failure)
{
    stk_status status = STK_E_DATA;
    size_t got = output_size;
    if (codec == SNAPPY) {
        int fault = snappy.snappy_uncompress((const char *)input, size, (char *)output, &got);
        status = fault ? STK_E_DATA : STK_OK;
    } else if (codec == GZIP) {
        status = inflate_all(input, size, output, output_size);
    }
#ifdef STKI_WITH_ZSTD
    if (codec == ZSTD) {
        got = ZSTD_decompress(output, output_size, input, size);
        status = ZSTD_getErrorCode(got) == ZSTD_error_memory_allocation ? STK_E_NOMEM : STK_OK;
    }
#endif
    if (status == STK_E_NOMEM) {
        return stki_fail_memory(failure);
    }
    return status == STK_OK && got == output_size
               ? STK_OK
               : stki_fail(failure, STK_E_DATA, "it is not valid %s", codecs[codec].name);
}
