/* libtiff on bytes in memory. It brings a dozen other libraries with it, so it is loaded only when
 * the first TIFF is met. */
#ifndef STOKER_PIPELINE_DECODE_TIFF_LIBRARY_H
#define STOKER_PIPELINE_DECODE_TIFF_LIBRARY_H

#include <tiffio.h>

#include "lib/base/library.h"
#include "pipeline/stages/decode/codec.h"

#define STKI_EACH_TIFF_FUNCTION(X)                                                                 \
    X(TIFFOpenOptionsAlloc)                                                                        \
    X(TIFFOpenOptionsFree)                                                                         \
    X(TIFFOpenOptionsSetMaxSingleMemAlloc)                                                         \
    X(TIFFOpenOptionsSetErrorHandlerExtR)                                                          \
    X(TIFFOpenOptionsSetWarningHandlerExtR)                                                        \
    X(TIFFClientOpenExt)                                                                           \
    X(TIFFClose)                                                                                   \
    X(TIFFReadDirectory)                                                                           \
    X(TIFFGetField)                                                                                \
    X(TIFFGetFieldDefaulted)                                                                       \
    X(TIFFComputeStrip)                                                                            \
    X(TIFFComputeTile)                                                                             \
    X(TIFFReadEncodedStrip)                                                                        \
    X(TIFFReadEncodedTile)                                                                         \
    X(TIFFReadRGBAImageOriented)

typedef struct stki_libtiff {
    STKI_EACH_TIFF_FUNCTION(STKI_LIBRARY_MEMBER)
} stki_libtiff;

typedef struct stki_tiff {
    const stki_libtiff *library;
    TIFF *handle;
    const stki_image_file *file;
    uint64_t offset;
    bool lacks_memory;
    char complaint[160]; /* libtiff's first, which is never printed */
} stki_tiff;

/* `tiff` must not move until it is closed, which is needed also after a failure. */
stk_status stki_tiff_open(stki_tiff *tiff, const stki_image_file *file, stki_failure *failure);
void stki_tiff_close(stki_tiff *tiff);

/* For a call to libtiff that has failed. */
stk_status stki_tiff_fail(const stki_tiff *tiff, stki_failure *failure);

#endif
