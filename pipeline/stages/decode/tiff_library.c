#include "pipeline/stages/decode/tiff_library.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/arith.h"

/* That of 4.5 and later, in which each file has handlers of its own. Setting the global ones would
 * disturb a program that uses libtiff too. */
#define SONAME "libtiff.so.6"

enum {
    LARGEST_ALLOCATION = 1 << 30
};

static stki_libtiff library;
static bool is_loaded;

static void load(void)
{
#define ENTRY(name) STKI_LIBRARY_ENTRY(stki_libtiff, name)
    static const stki_library_entry entries[] = {STKI_EACH_TIFF_FUNCTION(ENTRY)};
    stki_failure failure;
    void *handle;
    is_loaded =
        stki_library_open((const char *const[]){SONAME, NULL}, &handle, &failure) == STK_OK &&
        stki_library_fill(handle, entries, STKI_COUNT(entries), &library, &failure) == STK_OK;
}

/* ---- libtiff's callbacks ---- */

static tmsize_t read_bytes(thandle_t user, void *buffer, tmsize_t wanted)
{
    stki_tiff *tiff = user;
    if (wanted <= 0 || tiff->offset >= tiff->file->size) {
        return 0;
    }
    tmsize_t size = stki_min(wanted, (int64_t)(tiff->file->size - tiff->offset));
    memcpy(buffer, tiff->file->bytes + tiff->offset, (size_t)size);
    tiff->offset += (uint64_t)size;
    return size;
}

static tmsize_t write_nothing(thandle_t user, void *buffer, tmsize_t size)
{
    (void)user;
    (void)buffer;
    (void)size;
    return -1;
}

static toff_t size_of(thandle_t user)
{
    return ((const stki_tiff *)user)->file->size;
}

static toff_t seek(thandle_t user, toff_t offset, int whence)
{
    stki_tiff *tiff = user;
    tiff->offset = offset + (whence == SEEK_CUR   ? tiff->offset
                             : whence == SEEK_END ? size_of(user)
                                                  : 0);
    return tiff->offset;
}

static int close_nothing(thandle_t user)
{
    (void)user;
    return 0;
}

/* Both handlers return 1, which keeps the message from the global ones. */
STKI_PRINTF(4, 0)
static int note_error(TIFF *handle, void *user, const char *module, const char *format,
                      va_list arguments)
{
    (void)handle;
    (void)module;
    stki_tiff *tiff = user;
    tiff->lacks_memory |= errno == ENOMEM;
    if (!tiff->complaint[0]) {
        vsnprintf(tiff->complaint, sizeof tiff->complaint, format, arguments);
    }
    return 1;
}

/* Most are about tags. But libjpeg only warns when it makes up pixels for damaged data. */
STKI_PRINTF(4, 0)
static int note_warning(TIFF *handle, void *user, const char *module, const char *format,
                        va_list arguments)
{
    bool is_damage = module && strcmp(module, "JPEGLib") == 0;
    return is_damage ? note_error(handle, user, module, format, arguments) : 1;
}

/* ---- Opening ---- */

stk_status stki_tiff_fail(const stki_tiff *tiff, stki_failure *failure)
{
    return tiff->lacks_memory ? stki_fail_memory(failure)
                              : stki_fail(failure, STK_E_DATA, "bad TIFF: %s",
                                          tiff->complaint[0] ? tiff->complaint : "it is truncated");
}

stk_status stki_tiff_open(stki_tiff *tiff, const stki_image_file *file, stki_failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    *tiff = (stki_tiff){.library = &library, .file = file};
    if (!is_loaded) {
        return stki_fail(failure, STK_E_DATA,
                         "this is a TIFF, and " SONAME
                         " cannot be loaded; on Debian, install libtiff6");
    }
    TIFFOpenOptions *options = library.TIFFOpenOptionsAlloc();
    if (!options) {
        return stki_fail_memory(failure);
    }
    library.TIFFOpenOptionsSetMaxSingleMemAlloc(options, LARGEST_ALLOCATION);
    library.TIFFOpenOptionsSetErrorHandlerExtR(options, note_error, tiff);
    library.TIFFOpenOptionsSetWarningHandlerExtR(options, note_warning, tiff);
    errno = 0;
    tiff->handle = library.TIFFClientOpenExt("the file", "rm", tiff, read_bytes, write_nothing,
                                             seek, close_nothing, size_of, NULL, NULL, options);
    library.TIFFOpenOptionsFree(options);
    if (!tiff->handle) {
        return stki_tiff_fail(tiff, failure);
    }
    /* What it has got over, such as a tag with a wrong value, says nothing about the pixels. */
    tiff->complaint[0] = '\0';
    return STK_OK;
}

void stki_tiff_close(stki_tiff *tiff)
{
    if (tiff->handle) {
        library.TIFFClose(tiff->handle);
    }
}
