/* Writes a small JPEG, different from the others, to each path that it is given. */
#include <stdlib.h>

#include "tests/support/jpeg.h"
#include "tests/support/support.h"

int main(int argument_count, char **arguments)
{
    for (int index = 1; index < argument_count; index++) {
        size_t size;
        const jpeg_style style = {.orientation = index == 1 ? 6 : 0};
        uint8_t *bytes = make_jpeg(40 + index % 7, 50 + index % 5, (uint64_t)index, &style, &size);
        write_file(arguments[index], bytes, size);
        free(bytes);
    }
    return 0;
}
