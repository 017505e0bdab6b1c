#include "pipeline/sources/coco/sample.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/text/json_walk.h"
#include "pipeline/sources/coco/segmentation.h"
#include "pipeline/sources/common/fields.h"
#include "pipeline/stages/decode/probe.h"

typedef struct coco_sample {
    stk_call *call;
    const stki_coco *coco;
    const stki_coco_file *file;
    const stki_coco_image *image;
    stki_span id;
    int64_t count;
    /* For each object. `texts` is loaded by the first field that needs it. */
    stki_coco_object *objects;
    stki_span *texts;
    int64_t height;
    int64_t width;
} coco_sample;

static coco_sample find_sample(const stki_coco *coco, int64_t record)
{
    const stki_coco_file *file = coco->files + coco->file_count - 1;
    while (file->first_record > record) {
        file--;
    }
    int32_t number = file->catalogue.records[record - file->first_record];
    const stki_coco_image *image = &file->catalogue.images[number];
    return (coco_sample){.coco = coco,
                         .file = file,
                         .image = image,
                         .id = stki_string_table_at(&file->catalogue.ids, number),
                         .count = image->object_count};
}

/* Gives how many there are: at most one for each object. */
static size_t list_ranges(const coco_sample *sample, stki_range *ranges)
{
    const stki_coco_object *objects = sample->file->catalogue.objects;
    size_t count = 0;
    for (int32_t at = sample->image->first_object; at >= 0; at = objects[at].next) {
        if (objects[at].size > 0) {
            ranges[count++] = (stki_range){objects[at].offset, (size_t)objects[at].size, NULL};
        }
    }
    return count;
}

int64_t stki_coco_will_need(void *state, int64_t record, stki_reads *reads)
{
    const coco_sample sample = find_sample(state, record);
    if (!sample.coco->reads_texts || sample.file->catalogue.keeps_texts || sample.count == 0) {
        return 0;
    }
    stki_range *ranges = malloc((size_t)sample.count * sizeof *ranges);
    size_t count = ranges ? list_ranges(&sample, ranges) : 0;
    int64_t size = count ? stki_file_request(&sample.file->file, ranges, count, reads) : 0;
    free(ranges);
    return size;
}

static stk_status load_texts(coco_sample *sample)
{
    if (sample->texts) {
        return STK_OK;
    }
    const stki_coco_catalogue *catalogue = &sample->file->catalogue;
    size_t room = (size_t)sample->count + 1;
    stki_range *ranges = stk_call_scratch(sample->call, room * sizeof *ranges);
    sample->texts = stk_call_scratch(sample->call, room * sizeof *sample->texts);
    if (!ranges || !sample->texts) {
        return STK_E_NOMEM;
    }
    size_t count = 0;
    for (int64_t index = 0; index < sample->count; index++) {
        const stki_coco_object *object = &sample->objects[index];
        stki_span *text = &sample->texts[index];
        *text = (stki_span){"", (size_t)object->size};
        if (text->size > 0 && catalogue->keeps_texts) {
            text->data = catalogue->texts + object->offset;
        } else if (text->size > 0) {
            char *buffer = stk_call_scratch(sample->call, text->size);
            if (!buffer) {
                return STK_E_NOMEM;
            }
            text->data = buffer;
            ranges[count++] = (stki_range){object->offset, text->size, buffer};
        }
    }
    const stki_reads reads = stki_call_reads(sample->call);
    return count == 0 ? STK_OK
                      : stki_file_read_ranges(&sample->file->file, ranges, count, &reads,
                                              stki_call_failure(sample->call));
}

static stk_status load_objects(coco_sample *sample)
{
    sample->objects =
        stk_call_scratch(sample->call, ((size_t)sample->count + 1) * sizeof *sample->objects);
    if (!sample->objects) {
        return STK_E_NOMEM;
    }
    int32_t next = sample->image->first_object;
    for (int64_t index = 0; index < sample->count; index++) {
        sample->objects[index] = sample->file->catalogue.objects[next];
        next = sample->objects[index].next;
    }
    return STK_OK;
}

static stki_span member_of(stki_span annotation, const char *name)
{
    stki_span value;
    stki_json_members(annotation, (const char *const[]){name, NULL}, &value);
    return value;
}

/* ---- The fields ---- */

static stk_status give_image_id(const coco_sample *sample, int32_t output)
{
    int64_t id;
    if (!stki_json_read_integer(sample->id, &id)) {
        return stki_fail(stki_call_failure(sample->call), STK_E_DATA,
                         "the image's id, %s, is not a whole number below 2^53",
                         stki_excerpt_of(sample->id).text);
    }
    return stki_call_output_label(sample->call, output, id);
}

/* Copies one member of each object. */
static stk_status give_column(const coco_sample *sample, int32_t output, size_t offset, size_t size)
{
    char *column = stk_call_output(sample->call, output, (int64_t[]){sample->count, 4});
    for (int64_t index = 0; column && index < sample->count; index++) {
        memcpy(column + (size_t)index * size, (const char *)&sample->objects[index] + offset, size);
    }
    return column ? STK_OK : STK_E_NOMEM;
}

#define GIVE_COLUMN(sample, output, member)                                                        \
    give_column((sample), (output), offsetof(stki_coco_object, member),                            \
                sizeof(sample)->objects->member)

static stk_status read_keypoints(stki_span list, float *numbers, int64_t room,
                                 stki_failure *failure)
{
    stki_json_walk walk = stki_json_enter(list, '[');
    int64_t count = 0;
    double number;
    bool is_sound = true;
    while (stki_json_next(&walk) &&
           (is_sound = count < room && stki_json_read_number(walk.value, &number) &&
                       fabs(number) < FLT_MAX)) {
        numbers[count++] = (float)number;
    }
    if (list.size > 0 && (!is_sound || walk.is_broken || count % STKI_COCO_POINT_SIZE != 0)) {
        return stki_fail(failure, STK_E_DATA,
                         "has keypoints that are not a list of x, y and visibility");
    }
    memset(numbers + count, 0, (size_t)(room - count) * sizeof *numbers);
    return STK_OK;
}

/* A few bytes of annotations can stand for very many. */
static stk_status check_bytes(const coco_sample *sample, const char *what, int64_t bytes)
{
    return bytes <= sample->coco->max_bytes
               ? STK_OK
               : stki_fail(stki_call_failure(sample->call), STK_E_DATA,
                           "its %s take %" PRId64 " bytes, and max_record_bytes is %" PRId64, what,
                           bytes, sample->coco->max_bytes);
}

static stk_status give_keypoints(coco_sample *sample, int32_t output)
{
    stki_failure *failure = stki_call_failure(sample->call);
    int64_t points = sample->coco->keypoint_count;
    int64_t room = points * STKI_COCO_POINT_SIZE;
    STKI_TRY(check_bytes(sample, "keypoints",
                         stki_multiply_capped(sample->count, room * (int64_t)sizeof(float))));
    STKI_TRY(load_texts(sample));
    float *numbers = stk_call_output(sample->call, output,
                                     (int64_t[]){sample->count, points, STKI_COCO_POINT_SIZE});
    if (!numbers) {
        return STK_E_NOMEM;
    }
    for (int64_t index = 0; index < sample->count; index++) {
        stki_span text = sample->texts[index];
        if (read_keypoints(member_of(text, "keypoints"), numbers + index * room, room, failure) !=
            STK_OK) {
            return stki_coco_blame(text, failure);
        }
    }
    return STK_OK;
}

/* Either a plane for each object, or one in which later objects cover earlier ones. */
static stk_status give_masks(coco_sample *sample, int32_t output, bool is_per_object)
{
    stk_call *call = sample->call;
    const int64_t shape[] = {is_per_object ? sample->count : 1, sample->height, sample->width};
    int64_t plane = stki_multiply_capped(sample->height, sample->width);
    STKI_TRY(check_bytes(sample, "masks", stki_multiply_capped(plane, stki_max(shape[0], 1))));
    STKI_TRY(load_texts(sample));
    int64_t longest = 1;
    for (int64_t index = 0; index < sample->count; index++) {
        longest = stki_max(longest, sample->objects[index].size);
    }
    stki_mask_canvas canvas = {stk_call_output(call, output, shape + !is_per_object),
                               sample->height, sample->width,
                               stk_call_scratch(call, (size_t)(plane + sample->width)),
                               stk_call_scratch(call, (size_t)longest)};
    if (!canvas.pixels || !canvas.crossings || !canvas.text) {
        return STK_E_NOMEM;
    }
    memset(canvas.pixels, 0, (size_t)(shape[0] * plane));
    memset(canvas.crossings, 0, (size_t)(plane + sample->width));
    for (int64_t index = 0; index < sample->count; index++) {
        stki_span text = sample->texts[index];
        uint8_t value = is_per_object ? 1 : (uint8_t)sample->objects[index].category;
        if (stki_segmentation_paint(member_of(text, "segmentation"), &canvas, value,
                                    stki_call_failure(call)) != STK_OK) {
            return stki_coco_blame(text, stki_call_failure(call));
        }
        canvas.pixels += is_per_object ? plane : 0;
    }
    return STK_OK;
}

static stk_status give_field(coco_sample *sample, int32_t output, stki_coco_key key)
{
    switch (key) {
    case STKI_COCO_IMAGE_ID:
        return give_image_id(sample, output);
    case STKI_COCO_BBOX:
        return GIVE_COLUMN(sample, output, box);
    case STKI_COCO_CATEGORY_ID:
        return GIVE_COLUMN(sample, output, category);
    case STKI_COCO_ISCROWD:
        return GIVE_COLUMN(sample, output, is_crowd);
    case STKI_COCO_AREA:
        return GIVE_COLUMN(sample, output, area);
    case STKI_COCO_KEYPOINTS:
        return give_keypoints(sample, output);
    default:
        return give_masks(sample, output, key == STKI_COCO_SEGMENTATION);
    }
}

static stk_status give_fields(coco_sample *sample, int32_t first, const stk_image_info *info)
{
    const stki_coco *coco = sample->coco;
    const stki_coco_image *image = sample->image;
    stki_failure *failure = stki_call_failure(sample->call);
    if (image->problem) {
        return stki_fail(failure, STK_E_DATA, "%s", image->problem);
    }
    bool turns = coco->exif && stki_image_is_sideways(info);
    sample->height = turns ? info->width : info->height;
    sample->width = turns ? info->height : info->width;
    if (image->height > 0 && image->width > 0) {
        STKI_TRY(stki_check_annotated_size(info, coco->exif, "its listed size", image->height,
                                           image->width, failure));
    }
    STKI_TRY(load_objects(sample));
    for (int32_t index = 0; index < coco->key_count; index++) {
        STKI_TRY(give_field(sample, first + index, coco->keys[index]));
    }
    return STK_OK;
}

stk_status stki_coco_read(stk_call *call, void *state, int32_t first, const stk_image_info *info)
{
    coco_sample sample = find_sample(state, stk_call_record(call));
    sample.call = call;
    stki_failure *failure = stki_call_failure(call);
    stk_status status = give_fields(&sample, first, info);
    return status == STK_E_DATA
               ? stki_fail(failure, status, "in %s: %s", sample.file->path, failure->cause)
               : status;
}
