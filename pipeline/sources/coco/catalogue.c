#include "pipeline/sources/coco/catalogue.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/text/json_walk.h"
#include "pipeline/fingerprint.h"
#include "pipeline/sources/coco/json_stream.h"

enum {
    INTEGER_ROOM = 24
};

typedef struct catalogue_job {
    stki_coco_catalogue *catalogue;
    stki_file_list *list;
    stki_coco_needs needs;
} catalogue_job;

/* Finds or adds the image with this id. The ids 7, 7.0 and "7" are one. */
static stk_status find_image(stki_coco_catalogue *catalogue, stki_span id, int32_t *image,
                             stki_failure *failure)
{
    char digits[INTEGER_ROOM];
    int64_t number;
    if (stki_json_starts(id, '"')) {
        id = (stki_span){id.data + 1, id.size - 2};
    } else if (stki_span_has(id, '.') && stki_json_read_integer(id, &number)) {
        id = (stki_span){digits, (size_t)snprintf(digits, sizeof digits, "%" PRId64, number)};
    }
    int32_t count_before = catalogue->ids.count;
    if (!STKI_RESERVE(catalogue->images, catalogue->image_capacity, count_before + 1)) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(stki_string_table_add(&catalogue->ids, id, image, failure));
    if (*image == count_before) {
        catalogue->images[*image] = (stki_coco_image){.first_object = -1};
    }
    return STK_OK;
}

/* Labelling tools on Windows write backslashes between folders. */
static stk_status add_file(stki_file_list *list, stki_span quoted, stki_failure *failure)
{
    char name[PATH_MAX];
    size_t size;
    if (quoted.size > sizeof name) {
        return stki_fail(failure, STK_E_DATA, "a file_name is too long");
    }
    STKI_TRY(stki_json_read_string(quoted, name, &size, failure));
    if (memchr(name, '\0', size)) {
        return stki_fail(failure, STK_E_DATA, "a file_name holds the character U+0000");
    }
    for (size_t at = 0; at < size; at++) {
        name[at] = (char)(name[at] == '\\' ? '/' : name[at]);
    }
    return stki_file_list_add(list, name, size, NULL, 0, failure);
}

static stk_status visit_image(void *user, stki_span text, int64_t offset, stki_failure *failure)
{
    (void)offset;
    enum {
        ID,
        FILE_NAME,
        HEIGHT,
        WIDTH,
        MEMBERS
    };
    static const char *const names[] = {"id", "file_name", "height", "width", NULL};
    const catalogue_job *job = user;
    stki_coco_catalogue *catalogue = job->catalogue;
    stki_span members[MEMBERS];
    if (!stki_json_members(text, names, members)) {
        return stki_fail(failure, STK_E_DATA, "an image is not a valid JSON object");
    }
    if (members[ID].size == 0 || members[FILE_NAME].size == 0) {
        return stki_fail(failure, STK_E_DATA, "an image has no \"%s\"",
                         names[members[ID].size ? FILE_NAME : ID]);
    }
    int32_t number;
    STKI_TRY(find_image(catalogue, members[ID], &number, failure));
    stki_coco_image *image = &catalogue->images[number];
    if (image->is_listed) {
        return stki_fail(failure, STK_E_DATA, "two images have the id %s",
                         stki_excerpt_of(members[ID]).text);
    }
    image->is_listed = true;
    if (!stki_json_read_integer(members[HEIGHT], &image->height) ||
        !stki_json_read_integer(members[WIDTH], &image->width)) {
        image->height = image->width = 0;
    }
    if (!STKI_RESERVE(catalogue->records, catalogue->record_capacity,
                      catalogue->record_count + 1)) {
        return stki_fail_memory(failure);
    }
    catalogue->records[catalogue->record_count++] = number;
    catalogue->hash = stki_fingerprint_bytes(catalogue->hash, text.data, text.size);
    return add_file(job->list, members[FILE_NAME], failure);
}

/* ---- Annotations ---- */

enum {
    OWN_ID,
    IMAGE_ID,
    CATEGORY_ID,
    BBOX,
    AREA,
    ISCROWD,
    SEGMENTATION,
    KEYPOINTS,
    ANNOTATION_MEMBERS
};

static const char *const annotation_names[] = {
    "id", "image_id", "category_id", "bbox", "area", "iscrowd", "segmentation", "keypoints", NULL};

stk_status stki_coco_blame(stki_span annotation, stki_failure *failure)
{
    stki_span id;
    if (failure->status != STK_E_DATA) {
        return failure->status;
    }
    stki_json_members(annotation, (const char *const[]){"id", NULL}, &id);
    return stki_fail(failure, STK_E_DATA, "%s%s %s", id.size ? "annotation " : "an annotation",
                     stki_excerpt_of(id).text, failure->cause);
}

static int64_t count_items(stki_span list)
{
    int64_t count = 0;
    for (stki_json_walk walk = stki_json_enter(list, '['); stki_json_next(&walk);) {
        count++;
    }
    return count;
}

static bool is_filled(stki_span value)
{
    return stki_json_starts(value, '[')
               ? !stki_json_starts(stki_json_skip_space(stki_span_after(value, 1)), ']')
               : value.size > 0;
}

static stk_status read_box(stki_span text, stki_coco_object *object, stki_failure *failure)
{
    double numbers[4];
    stki_json_walk walk = stki_json_enter(text, '[');
    size_t count = 0;
    while (count < STKI_COUNT(numbers) && stki_json_next(&walk) &&
           stki_json_read_number(walk.value, &numbers[count]) && fabs(numbers[count]) < INT32_MAX) {
        count++;
    }
    if (count < STKI_COUNT(numbers) || stki_json_next(&walk) || walk.is_broken || numbers[2] < 0 ||
        numbers[3] < 0) {
        return stki_fail(failure, STK_E_DATA,
                         "has the bbox %s, which is not x, y, and a width and a height from 0",
                         stki_excerpt_of(text).text);
    }
    for (int axis = 0; axis < 2; axis++) {
        object->box[axis] = (float)numbers[axis];
        object->box[axis + 2] = (float)(numbers[axis] + numbers[axis + 2]);
    }
    object->area = (float)(numbers[2] * numbers[3]);
    return STK_OK;
}

static stk_status read_object(const stki_span *members, stki_coco_needs needs,
                              stki_coco_object *object, stki_failure *failure)
{
    double area;
    bool has_area = stki_json_read_number(members[AREA], &area) && fabs(area) < FLT_MAX;
    bool needs_box = needs.boxes || (needs.areas && !has_area);
    if (needs_box && !is_filled(members[BBOX])) {
        return stki_fail(failure, STK_E_DATA, "has no bbox%s", needs.boxes ? "" : " and no area");
    }
    STKI_TRY(needs_box ? read_box(members[BBOX], object, failure) : STK_OK);
    if (!stki_json_read_integer(members[CATEGORY_ID], &object->category)) {
        return stki_fail(failure, STK_E_DATA, "has no category_id that is a whole number");
    }
    if (has_area) {
        object->area = (float)area;
    }
    int64_t crowd = stki_span_is(members[ISCROWD], "true");
    if (!crowd && members[ISCROWD].size > 0 && !stki_span_is(members[ISCROWD], "false") &&
        !stki_json_read_integer(members[ISCROWD], &crowd)) {
        return stki_fail(failure, STK_E_DATA, "has an iscrowd that is neither 0 nor 1");
    }
    object->is_crowd = crowd != 0;
    return STK_OK;
}

static bool keep_text(stki_coco_catalogue *catalogue, stki_span text, stki_coco_object *object)
{
    if (!STKI_RESERVE(catalogue->texts, catalogue->text_capacity,
                      catalogue->text_size + text.size)) {
        return false;
    }
    object->offset = (int64_t)catalogue->text_size;
    memcpy(catalogue->texts + catalogue->text_size, text.data, text.size);
    catalogue->text_size += text.size;
    return true;
}

static stk_status add_object(stki_coco_catalogue *catalogue, stki_coco_image *image,
                             const stki_coco_object *object, stki_failure *failure)
{
    if (catalogue->object_count == INT32_MAX) {
        return stki_fail(failure, STK_E_DATA, "there are more than %d annotations", INT32_MAX);
    }
    if (!STKI_RESERVE(catalogue->objects, catalogue->object_capacity,
                      catalogue->object_count + 1)) {
        return stki_fail_memory(failure);
    }
    int32_t number = (int32_t)catalogue->object_count++;
    catalogue->objects[number] = *object;
    if (image->object_count++ == 0) {
        image->first_object = number;
    } else {
        catalogue->objects[image->last_object].next = number;
    }
    image->last_object = number;
    return STK_OK;
}

/* An annotation that is wrong spoils only its own image. */
static stk_status spoil(stki_coco_catalogue *catalogue, stki_coco_image *image, stki_span text,
                        stki_failure *failure)
{
    if (!image->problem) {
        stki_coco_blame(text, failure);
        image->problem = stki_arena_text(&catalogue->arena, failure->cause);
    }
    return image->problem ? STK_OK : stki_fail_memory(failure);
}

static stk_status visit_annotation(void *user, stki_span text, int64_t offset,
                                   stki_failure *failure)
{
    const catalogue_job *job = user;
    stki_coco_catalogue *catalogue = job->catalogue;
    stki_span members[ANNOTATION_MEMBERS];
    if (!stki_json_members(text, annotation_names, members)) {
        return stki_fail(failure, STK_E_DATA, "an annotation is not a valid JSON object");
    }
    if (members[IMAGE_ID].size == 0) {
        stki_failure_set(failure, STK_E_DATA, 0, "has no image_id");
        return stki_coco_blame(text, failure);
    }
    int32_t number;
    STKI_TRY(find_image(catalogue, members[IMAGE_ID], &number, failure));
    stki_coco_image *image = &catalogue->images[number];
    stki_coco_object object = {offset, (int64_t)text.size, .next = -1};
    if (read_object(members, job->needs, &object, failure) != STK_OK) {
        STKI_TRY(spoil(catalogue, image, text, failure));
    }
    int64_t points = stki_divide_up(count_items(members[KEYPOINTS]), STKI_COCO_POINT_SIZE);
    catalogue->keypoint_count = stki_max(catalogue->keypoint_count, points);
    catalogue->box_count += is_filled(members[BBOX]);
    catalogue->segmentation_count += is_filled(members[SEGMENTATION]);
    catalogue->hash = stki_fingerprint_bytes(catalogue->hash, text.data, text.size);
    if (!image->is_listed && !image->first_id &&
        !(image->first_id =
              stki_arena_text(&catalogue->arena, stki_excerpt_of(members[OWN_ID]).text))) {
        return stki_fail_memory(failure);
    }
    if (!job->needs.masks && points == 0) {
        object.offset = object.size = 0;
    } else if (catalogue->keeps_texts && !keep_text(catalogue, text, &object)) {
        return stki_fail_memory(failure);
    }
    return add_object(catalogue, image, &object, failure);
}

stk_status stki_coco_catalogue_read(stki_coco_catalogue *catalogue, stki_input *input,
                                    int64_t max_value_bytes, stki_coco_needs needs,
                                    stki_file_list *list, stki_failure *failure)
{
    static const stki_json_array arrays[] = {
        {"images", visit_image}, {"annotations", visit_annotation}, {0}};
    STKI_TRY(stki_json_stream(input, max_value_bytes, arrays,
                              &(catalogue_job){catalogue, list, needs}, failure));
    return catalogue->record_count > 0
               ? STK_OK
               : stki_fail(failure, STK_E_DATA, "%s lists no \"images\"", stki_input_path(input));
}

void stki_coco_catalogue_free(stki_coco_catalogue *catalogue)
{
    stki_string_table_free(&catalogue->ids);
    free(catalogue->images);
    free(catalogue->records);
    free(catalogue->objects);
    free(catalogue->texts);
    stki_arena_free(&catalogue->arena);
}
