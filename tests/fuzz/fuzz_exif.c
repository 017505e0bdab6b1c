#include <stdlib.h>

#include "pipeline/stages/decode/codec.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int32_t orientation = stki_exif_orientation(data, size);
    if (orientation < 0 || orientation > 8) {
        abort();
    }
    return 0;
}
