#include "bench/programs/pipebench/sheet.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/terminal.h"

enum {
    /* Smaller images are magnified towards this, and larger ones thinned out. */
    SMALLEST_TILE = 96,
    LARGEST_TILE = 512,
    IGNORED_INDEX = 255,
    HATCH_PERIOD = 8,
    LINE_WIDTH = 2,
    BOX_NUMBERS = 4
};

static const unsigned char white[SHEET_CHANNELS] = {255, 255, 255};
static const unsigned char palette[][SHEET_CHANNELS] = {
    {0, 255, 255}, {255, 32, 32},  {0, 230, 0},   {48, 96, 255},   {255, 230, 0},  {255, 0, 255},
    {255, 140, 0}, {150, 60, 255}, {0, 200, 140}, {255, 130, 170}, {170, 255, 80},
};

/* A field of the batch, in host memory. A list of them ends with one that has no tensor. */
typedef struct layer {
    const stk_tensor *tensor;
    const stk_field *field; /* NULL for those that batching adds */
    void *data;
} layer;

/* Where one image lies on the sheet. */
typedef struct tile {
    unsigned char *corner;
    int64_t stride;
    int64_t height;
    int64_t width;
    double scale;
} tile;

/* Of elements in a layer. */
typedef struct span {
    int64_t start;
    int64_t end;
} span;

bool sheet_draws(const stk_field *field)
{
    return field && field->dtype == STK_U8 &&
           (field->content == STK_CONTENT_IMAGE_HWC || field->content == STK_CONTENT_IMAGE_CHW);
}

static double value_at(const layer *from, int64_t place)
{
    switch (from->tensor->dtype) {
    case STK_U16:
        return ((const uint16_t *)from->data)[place];
    case STK_I32:
        return ((const int32_t *)from->data)[place];
    case STK_I64:
        return (double)((const int64_t *)from->data)[place];
    case STK_F32:
        return ((const float *)from->data)[place];
    default:
        return ((const uint8_t *)from->data)[place * (int64_t)stk_dtype_size(from->tensor->dtype)];
    }
}

static const unsigned char *colour_of(double index)
{
    const size_t count = sizeof palette / sizeof *palette;
    return palette[isfinite(index) ? (size_t)fmod(fabs(index), (double)count) : 0];
}

static unsigned char *pixel_at(const tile *target, int64_t y, int64_t x)
{
    return target->corner + y * target->stride + x * SHEET_CHANNELS;
}

/* ---- What belongs together ---- */

static bool is_named_after(const layer *part, const layer *image)
{
    size_t length = strlen(image->tensor->name);
    return strncmp(part->tensor->name, image->tensor->name, length) == 0 &&
           part->tensor->name[length] == '_';
}

/* As with the stages: `left_mask` belongs to `left`, and other names to `image`, or to the first.
 */
static const layer *image_of(const layer *layers, const layer *part)
{
    const layer *usual = NULL;
    for (const layer *image = layers; image->tensor; image++) {
        if (sheet_draws(image->field) && is_named_after(part, image)) {
            return image;
        }
        if (sheet_draws(image->field) && (!usual || strcmp(image->tensor->name, "image") == 0)) {
            usual = image;
        }
    }
    return usual;
}

static size_t common_start(const char *left, const char *right)
{
    size_t length = 0;
    while (left[length] && left[length] == right[length]) {
        length++;
    }
    return length;
}

/* A pipeline file may call offsets anything, so they are known by ending at the values' length. If
 * several do, the likest name decides. */
static const layer *offsets_of(const layer *layers, const layer *values, int64_t rows)
{
    const char *name = values->tensor->name;
    const layer *best = NULL;
    for (const layer *each = layers; each->tensor; each++) {
        const stk_tensor *tensor = each->tensor;
        if (!each->field && tensor->ndim == 1 && tensor->shape[0] == rows + 1 &&
            value_at(each, rows) == (double)values->tensor->shape[0] &&
            (!best || common_start(tensor->name, name) > common_start(best->tensor->name, name))) {
            best = each;
        }
    }
    return best;
}

static span span_of(const layer *layers, const layer *part, int64_t row, int64_t rows)
{
    int64_t stride = part->tensor->strides[0];
    if (part->tensor->ndim > part->field->ndim) {
        return (span){row * stride, (row + 1) * stride};
    }
    const layer *offsets = offsets_of(layers, part, rows);
    return offsets ? (span){(int64_t)value_at(offsets, row) * stride,
                            (int64_t)value_at(offsets, row + 1) * stride}
                   : (span){0, 0};
}

/* NULL if the boxes have none. */
static const layer *labels_of(const layer *layers, const layer *boxes)
{
    for (const layer *each = layers; each->tensor; each++) {
        if (each->field && (each->field->flags & STK_FIELD_PER_BOX) && each->field->ndim == 1 &&
            each->field->dtype == STK_I64 && image_of(layers, each) == image_of(layers, boxes)) {
            return each;
        }
    }
    return NULL;
}

/* ---- Drawing ---- */

static void draw_image(const tile *target, const layer *image, int64_t row)
{
    const int64_t *shape = image->tensor->shape;
    const int64_t *strides = image->tensor->strides;
    for (int64_t y = 0; y < target->height; y++) {
        const unsigned char *line = (const unsigned char *)image->data + row * strides[0] +
                                    y * shape[1] / target->height * strides[1];
        for (int64_t x = 0; x < target->width; x++) {
            const unsigned char *pixel = line + x * shape[2] / target->width * strides[2];
            for (int channel = 0; channel < SHEET_CHANNELS; channel++) {
                pixel_at(target, y, x)[channel] = pixel[shape[3] >= SHEET_CHANNELS ? channel : 0];
            }
        }
    }
}

static void tint(unsigned char *pixel, const unsigned char *colour)
{
    for (int channel = 0; channel < SHEET_CHANNELS; channel++) {
        pixel[channel] = (unsigned char)((pixel[channel] + colour[channel]) / 2);
    }
}

/* Index 0 stays clear, and the ignored index is hatched. Each mask of a stack has its own colour.
 */
static void draw_masks(const tile *target, const layer *masks, span part)
{
    int64_t height = masks->tensor->shape[masks->tensor->ndim - 2];
    int64_t width = masks->tensor->shape[masks->tensor->ndim - 1];
    for (int number = 0; part.start < part.end; part.start += height * width, number++) {
        for (int64_t y = 0; y < target->height; y++) {
            int64_t line = part.start + y * height / target->height * width;
            for (int64_t x = 0; x < target->width; x++) {
                double index = value_at(masks, line + x * width / target->width);
                if (index != 0 && index != IGNORED_INDEX) {
                    tint(pixel_at(target, y, x), colour_of(index + number));
                } else if (index != 0 && number == 0 && (x + y) % HATCH_PERIOD < LINE_WIDTH) {
                    tint(pixel_at(target, y, x), white);
                }
            }
        }
    }
}

static int64_t within(double place, int64_t side)
{
    return (int64_t)fmin(fmax(round(place), 0), (double)side);
}

/* The line lies inside the rectangle, so that it shows at the image's edges too. */
static void draw_frame(const tile *target, const double corners[BOX_NUMBERS],
                       const unsigned char *colour)
{
    int64_t left = within(corners[0], target->width);
    int64_t top = within(corners[1], target->height);
    int64_t right = within(corners[2], target->width);
    int64_t bottom = within(corners[3], target->height);
    for (int64_t y = top; y < bottom; y++) {
        for (int64_t x = left; x < right; x++) {
            if (y < top + LINE_WIDTH || y >= bottom - LINE_WIDTH || x < left + LINE_WIDTH ||
                x >= right - LINE_WIDTH) {
                memcpy(pixel_at(target, y, x), colour, SHEET_CHANNELS);
            }
        }
    }
}

static void draw_boxes(const tile *target, const layer *boxes, span part, const layer *labels,
                       span named)
{
    for (; part.start + BOX_NUMBERS <= part.end; part.start += BOX_NUMBERS, named.start++) {
        double corners[BOX_NUMBERS];
        for (int number = 0; number < BOX_NUMBERS; number++) {
            corners[number] = value_at(boxes, part.start + number) * target->scale;
        }
        double label = labels && named.start < named.end ? value_at(labels, named.start) : 0;
        draw_frame(target, corners, colour_of(label));
    }
}

static void draw_keypoints(const tile *target, const layer *points, span part)
{
    int64_t numbers = points->tensor->shape[points->tensor->ndim - 1];
    for (; numbers >= 2 && part.start < part.end; part.start += numbers) {
        double x = value_at(points, part.start) * target->scale;
        double y = value_at(points, part.start + 1) * target->scale;
        const double dot[] = {x - LINE_WIDTH, y - LINE_WIDTH, x + LINE_WIDTH, y + LINE_WIDTH};
        if (numbers == 2 || value_at(points, part.start + 2) > 0) {
            draw_frame(target, dot, white);
        }
    }
}

static void draw_tile(const tile *target, const layer *layers, const layer *image, int64_t row)
{
    int64_t rows = image->tensor->shape[0];
    draw_image(target, image, row);
    for (const layer *part = layers; part->tensor; part++) {
        int32_t content = part->field && image_of(layers, part) == image ? part->field->content : 0;
        if (content == STK_CONTENT_MASK) {
            draw_masks(target, part, span_of(layers, part, row, rows));
        } else if (content == STK_CONTENT_KEYPOINTS) {
            draw_keypoints(target, part, span_of(layers, part, row, rows));
        } else if (content == STK_CONTENT_BOXES) {
            const layer *labels = labels_of(layers, part);
            draw_boxes(target, part, span_of(layers, part, row, rows), labels,
                       labels ? span_of(layers, labels, row, rows) : (span){0, 0});
        }
    }
}

/* ---- Layout ---- */

static layer *read_layers(const stk_dataset *samples, const stk_batch *batch,
                          cli_consumer *consumer)
{
    int32_t count = stk_batch_field_count(batch);
    layer *layers = cli_need(calloc((size_t)count + 1, sizeof *layers));
    for (int32_t index = 0; index < count; index++) {
        const stk_tensor *tensor = stk_batch_field_at(batch, index);
        layers[index] = (layer){tensor, stk_ds_field(samples, tensor->name),
                                cli_need(malloc(tensor->bytes + 1))};
        if (tensor->bytes > 0) {
            memcpy(layers[index].data, consumer_read(consumer, tensor), tensor->bytes);
        }
    }
    return layers;
}

/* All images have one scale, so that a small view looks small. */
static double choose_scale(const layer *layers)
{
    double longest = 1;
    for (const layer *image = layers; image->tensor; image++) {
        for (int axis = 1; sheet_draws(image->field) && axis <= 2; axis++) {
            longest = fmax(longest, (double)image->tensor->shape[axis]);
        }
    }
    return longest > LARGEST_TILE ? LARGEST_TILE / longest : ceil(SMALLEST_TILE / longest);
}

static tile size_tile(const layer *image, double scale)
{
    return (tile){.height = (int64_t)ceil((double)image->tensor->shape[1] * scale),
                  .width = (int64_t)ceil((double)image->tensor->shape[2] * scale),
                  .scale = scale};
}

/* `cell` gets the room for one sample, with its gaps. */
static contact_sheet make_blank(const layer *layers, int64_t rows, tile *cell)
{
    int images = 0;
    for (const layer *image = layers; image->tensor; image++) {
        if (sheet_draws(image->field)) {
            tile each = size_tile(image, cell->scale);
            cell->width += each.width + SHEET_GAP;
            cell->height = (int64_t)fmax((double)cell->height, (double)each.height + SHEET_GAP);
            images++;
        }
    }
    contact_sheet sheet = {.columns = (int64_t)ceil(sqrt((double)rows / images))};
    sheet.width = SHEET_GAP + sheet.columns * cell->width;
    sheet.height = SHEET_GAP + (rows + sheet.columns - 1) / sheet.columns * cell->height;
    sheet.stride = 1 + sheet.width * SHEET_CHANNELS;
    size_t size = (size_t)(sheet.stride * sheet.height);
    sheet.bytes = memset(cli_need(malloc(size)), SHEET_BACKGROUND, size);
    for (int64_t y = 0; y < sheet.height; y++) {
        sheet.bytes[y * sheet.stride] = 0;
    }
    return sheet;
}

contact_sheet sheet_draw(const stk_dataset *samples, const stk_batch *batch, cli_consumer *consumer)
{
    layer *layers = read_layers(samples, batch, consumer);
    int64_t rows = stk_batch_valid_rows(batch);
    tile cell = {.scale = choose_scale(layers)};
    contact_sheet sheet = make_blank(layers, rows, &cell);
    for (int64_t row = 0; row < rows; row++) {
        int64_t top = SHEET_GAP + row / sheet.columns * cell.height;
        int64_t left = SHEET_GAP + row % sheet.columns * cell.width;
        for (const layer *image = layers; image->tensor; image++) {
            if (sheet_draws(image->field)) {
                tile target = size_tile(image, cell.scale);
                target.corner = sheet.bytes + top * sheet.stride + 1 + left * SHEET_CHANNELS;
                target.stride = sheet.stride;
                draw_tile(&target, layers, image, row);
                left += target.width + SHEET_GAP;
            }
        }
    }
    for (layer *each = layers; each->tensor; each++) {
        free(each->data);
    }
    free(layers);
    return sheet;
}
