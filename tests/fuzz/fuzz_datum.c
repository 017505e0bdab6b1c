/* A Caffe Datum, whose shape must match its content. */
#include <stdlib.h>

#include "pipeline/sources/lmdb/datum.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stki_failure failure;
    stki_datum datum;
    if (stki_datum_parse((stki_proto){data, size}, &datum, &failure) != STK_OK) {
        return 0;
    }
    size_t count = (size_t)datum.shape[0];
    if (datum.kind != STKI_DATUM_ENCODED) {
        count *= (size_t)(datum.shape[1] * datum.shape[2]);
    }
    if (datum.kind == STKI_DATUM_FLOATS) {
        float *values = malloc(count * sizeof *values);
        stki_datum_floats((stki_proto){data, size}, values);
        free(values);
    } else if (count != datum.data.size || datum.data.data + count > data + size) {
        abort();
    }
    return 0;
}
