/* A COCO file, and a segmentation by itself, since the images that a file names are not there. */
#include <stdlib.h>

#include "pipeline/sources/coco/segmentation.h"
#include "tests/fuzz/fuzz.h"

enum {
    HEIGHT = 4,
    WIDTH = 6
};

static void paint(const uint8_t *data, size_t size)
{
    uint8_t pixels[HEIGHT * WIDTH] = {0};
    uint8_t crossings[(HEIGHT + 1) * WIDTH] = {0};
    const stki_mask_canvas canvas = {pixels, HEIGHT, WIDTH, crossings, malloc(size + 1)};
    stki_failure failure;
    if (canvas.text && stki_segmentation_paint((stki_span){(const char *)data, size}, &canvas, 1,
                                               &failure) == STK_OK) {
        for (size_t at = 0; at < sizeof crossings; at++) {
            if (crossings[at]) {
                abort();
            }
        }
    }
    free(canvas.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    paint(data, size);
    fuzz_format("coco", data, size);
    fuzz_fields("coco", (const char *const[]){"image=file_name", "mask=category_map", NULL}, data,
                size);
    return 0;
}
