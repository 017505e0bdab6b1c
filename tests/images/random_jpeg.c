#include "tests/images/random_jpeg.h"

#include <stdlib.h>
#include <string.h>

stki_random draws;

int below(int limit)
{
    return (int)stki_random_below(&draws, limit);
}

jpeg_style random_style(void)
{
    static const int samplings[][2] = {{1, 1}, {2, 2}, {2, 1}, {1, 2}, {4, 1}, {3, 1},
                                       {1, 4}, {3, 2}, {2, 3}, {4, 2}, {2, 4}};
    jpeg_style style = {
        .colors = below(2) ? COLORS_YCBCR : (jpeg_colors)below(COLORS_YCCK + 1),
        .quality = below(4) ? 1 + below(100) : 100,
        .restart_interval = below(3) ? 0 : 1 + below(20),
        .optimized = below(2),
    };
    /* An MCU has at most ten blocks. */
    int choices = style.colors == COLORS_YCCK ? 5 : style.colors == COLORS_CMYK ? 9 : 11;
    const int *sampling = samplings[below(below(2) ? 4 : choices)];
    style.across = sampling[0];
    style.down = sampling[1];
    return style;
}

/* Stretches of noise, of black and white, and of flat colour give every length of code and run. */
blob random_file(int most_height, int most_width, jpeg_style style)
{
    int height = 1 + below(most_height);
    int width = 1 + below(below(4) ? most_width : 6);
    uint8_t *pixels = make_picture(height, width, stki_random_next(&draws));
    for (int y = 0, kind = 0; y < height; y++) {
        kind = y % 8 == 0 ? below(4) : kind;
        for (int x = 0; kind > 1 && x < width * 3; x++) {
            pixels[y * width * 3 + x] = (uint8_t)(kind == 2 ? below(2) * 255 : x / 100 * 90);
        }
    }
    blob file = {0};
    file.data = encode_jpeg(pixels, height, width, &style, &file.size);
    free(pixels);
    return file;
}

route_report check_some_region(blob file, const char *name)
{
    stki_image_file image;
    stki_failure failure;
    if (stki_image_file_open(&image, file.data, file.size, &failure) != STK_OK ||
        image.codec != &stki_codec_jpeg || image.height * image.width > 1 << 24 ||
        image.height * image.width == 0) {
        return (route_report){.status = STK_E_DATA};
    }
    int32_t divisor = below(2) ? 1 : 2 << below(3);
    route_report report = compare_routes(&image, divisor, random_region(&draws, &image, divisor));
    if (report.fault) {
        fail_msg("%s at 1/%d: %s", name, divisor, report.fault);
    }
    return report;
}

void damage(blob *file)
{
    size_t at = (size_t)below((int)file->size - 2);
    int kind = below(5);
    if (kind == 0) {
        /* Cut short, but ended properly. */
        at = file->size - 2 - at / 4;
        memcpy(file->data + at, (const uint8_t[]){0xff, 0xd9}, 2);
        file->size = at + 2;
    } else if (kind == 1) {
        memmove(file->data + at, file->data + at + 1, --file->size - at);
    } else {
        file->data[at] = (uint8_t)(kind == 2 ? 0xff : file->data[at] ^ 1 << below(8));
    }
}
