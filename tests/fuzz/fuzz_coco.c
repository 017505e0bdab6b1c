/* A COCO file, of whose images only a.pgm is there, and a segmentation by itself. */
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
    static const char image[] = "P5 6 4 255 abcdefghijklmnopqrstuvwx";
    static const char *const fields[] = {"image=file_name",
                                         "mask=category_map",
                                         "masks=segmentation",
                                         "id=image_id",
                                         "keypoints=keypoints",
                                         "area=area",
                                         NULL};
    fuzz_named_file("a.pgm", image, sizeof image - 1);
    const char *path = fuzz_file(data, size);
    for (int is_named = 0; is_named < 2; is_named++) {
        fuzz_drain(stk_from_path(path, STK_OPTS(stk_files_opts, .format = "coco",
                                                .root = fuzz_folder(), .max_record_bytes = 1 << 24,
                                                .fields = is_named ? fields : NULL)));
    }
    return 0;
}
