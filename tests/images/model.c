#include "tests/images/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/half.h"

/* Goes through channel `c`, row `y` and column `x`. */
#define FOR_EACH_VALUE(image)                                                                      \
    for (int64_t c = 0, y = 0, x = 0; c < (image)->format.channels; advance(image, &c, &y, &x))

static void advance(const model *image, int64_t *channel, int64_t *row, int64_t *column)
{
    *column = (*column + 1) % image->width;
    *row = (*row + (*column == 0)) % image->height;
    *channel += *row == 0 && *column == 0;
}

static model before;

void model_fill(model *image, stki_random *random)
{
    FOR_EACH_VALUE(image)
    {
        image->values[c][y][x] = (float)stki_random_below(random, 256);
    }
}

static void store(void *data, int64_t index, stk_dtype dtype, float value)
{
    if (dtype == STK_U8) {
        ((uint8_t *)data)[index] = (uint8_t)lrintf(value);
    } else if (dtype == STK_F32) {
        ((float *)data)[index] = value;
    } else if (dtype == STK_F64) {
        ((double *)data)[index] = value;
    } else {
        ((uint16_t *)data)[index] =
            dtype == STK_F16 ? stki_f16_from_float(value) : stki_bf16_from_float(value);
    }
}

blob model_bytes(const model *image)
{
    const stki_pixel_format *format = &image->format;
    int64_t height = image->height;
    int64_t width = image->width;
    bool planar = format->layout == STK_CHW;
    blob bytes = {.shape = {height, width, format->flat ? 0 : format->channels}};
    if (planar && !format->flat) {
        bytes = (blob){.shape = {format->channels, height, width}};
    }
    bytes.size = (size_t)(height * width * format->channels) * stk_dtype_size(format->dtype);
    bytes.data = malloc(bytes.size);
    REQUIRE(bytes.data);
    FOR_EACH_VALUE(image)
    {
        int64_t index =
            planar ? (c * height + y) * width + x : (y * width + x) * format->channels + c;
        store(bytes.data, index, format->dtype, image->values[c][y][x]);
    }
    return bytes;
}

stk_dataset *model_dataset(const model *image, bool fixed, int64_t copies)
{
    const stki_pixel_format *format = &image->format;
    blob bytes = model_bytes(image);
    int64_t shape[3];
    memcpy(shape, bytes.shape, sizeof shape);
    if (!fixed) {
        shape[1] = STK_DIM_ANY;
        shape[format->layout == STK_CHW && !format->flat ? 2 : 0] = STK_DIM_ANY;
    }
    stk_dataset *dataset =
        copies_of(STK_OPTS(stk_field, .name = "image", .shape = shape, .ndim = format->flat ? 2 : 3,
                           .dtype = format->dtype, .content = format->layout,
                           .flags = format->bgr ? STK_FIELD_BGR : 0),
                  bytes, copies);
    free(bytes.data);
    return dataset;
}

void model_crop(model *image, stki_region window)
{
    before = *image;
    image->height = window.height;
    image->width = window.width;
    FOR_EACH_VALUE(image)
    {
        int64_t row = window.top + y;
        int64_t column = window.left + x;
        bool inside = row >= 0 && row < before.height && column >= 0 && column < before.width;
        image->values[c][y][x] = inside ? before.values[c][row][column] : 0;
    }
}

void model_flip(model *image, int32_t direction)
{
    before = *image;
    FOR_EACH_VALUE(image)
    {
        image->values[c][y][x] = direction == STK_FLIP_VERTICAL
                                     ? before.values[c][image->height - 1 - y][x]
                                     : before.values[c][y][image->width - 1 - x];
    }
}

static double weight(int64_t source, int64_t source_size, int64_t target, int64_t target_size)
{
    double scale = (double)source_size / (double)target_size;
    double distance = (double)source + 0.5 - ((double)target + 0.5) * scale;
    return fmax(0, 1 - fabs(distance) / fmax(scale, 1));
}

void model_resize(model *image, int64_t height, int64_t width)
{
    before = *image;
    image->height = height;
    image->width = width;
    FOR_EACH_VALUE(image)
    {
        double sum = 0;
        double total = 0;
        for (int64_t row = 0; row < before.height; row++) {
            double down = weight(row, before.height, y, height);
            for (int64_t column = 0; down > 0 && column < before.width; column++) {
                double both = down * weight(column, before.width, x, width);
                sum += both * before.values[c][row][column];
                total += both;
            }
        }
        image->values[c][y][x] = (float)(sum / total);
    }
}

void model_normalize(model *image, const float *mean, const model *mean_image, const float *stddev,
                     stk_dtype dtype, int32_t layout)
{
    before = *image;
    image->format =
        (stki_pixel_format){.dtype = dtype, .layout = layout, .channels = before.format.channels};
    FOR_EACH_VALUE(image)
    {
        int64_t stored = before.format.bgr && c < 3 ? 2 - c : c;
        float value = before.values[stored][y][x];
        float center = mean ? mean[c] : mean_image->values[stored][y][x];
        image->values[c][y][x] = dtype == STK_U8 ? value : (value - center) * (1.0F / stddev[c]);
    }
}
