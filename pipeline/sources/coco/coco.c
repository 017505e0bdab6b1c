/* COCO's JSON files: a list of images, and a list of the objects in them. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/text/encoding.h"
#include "lib/text/json_walk.h"
#include "pipeline/sources/coco/sample.h"
#include "pipeline/sources/common/format.h"
#include "pipeline/sources/common/settled.h"
#include "pipeline/sources/fields/field_list.h"

#define ANY STK_DIM_ANY
#define PER_BOX STK_FIELD_PER_BOX

static const struct {
    const char *key;
    stk_dtype dtype;
    int32_t ndim;
    int64_t shape[3];
    int32_t content;
    uint32_t flags;
} kinds[STKI_COCO_KEY_COUNT] = {
    [STKI_COCO_IMAGE] = {"file_name", STK_U8, 1, {ANY}, .content = STK_CONTENT_ENCODED_IMAGE},
    [STKI_COCO_IMAGE_ID] = {"image_id", .dtype = STK_I64},
    [STKI_COCO_BBOX] = {"bbox", STK_F32, 2, {ANY, 4}, .content = STK_CONTENT_BOXES},
    [STKI_COCO_CATEGORY_ID] = {"category_id", STK_I64, 1, {ANY}, .flags = PER_BOX},
    [STKI_COCO_ISCROWD] = {"iscrowd", STK_BOOL, 1, {ANY}, .flags = PER_BOX},
    [STKI_COCO_AREA] = {"area", STK_F32, 1, {ANY}, .flags = PER_BOX},
    [STKI_COCO_KEYPOINTS] =
        {"keypoints", STK_F32, 3, {ANY, 0, STKI_COCO_POINT_SIZE}, STK_CONTENT_KEYPOINTS, PER_BOX},
    [STKI_COCO_SEGMENTATION] =
        {"segmentation", STK_U8, 3, {ANY, ANY, ANY}, STK_CONTENT_MASK, PER_BOX},
    [STKI_COCO_CATEGORY_MAP] = {"category_map", STK_U8, 2, {ANY, ANY}, .content = STK_CONTENT_MASK},
};

/* The last is left out if the file has no keypoints. */
static const char *const usual_fields[] = {"image=file_name",     "boxes=bbox",
                                           "labels=category_id",  "crowd=iscrowd",
                                           "keypoints=keypoints", NULL};

typedef struct coco_source {
    stki_coco coco;
    stki_field_list fields;
    bool has_usual_fields;
    const stk_field *image_field;
    const stk_field *outputs[STKI_MOST_ANNOTATIONS + 1];
    stki_arena arena;
} coco_source;

typedef struct coco_job {
    coco_source *source;
    const stk_files_opts *opts;
    stki_file_list *list;
    stki_texts warnings;
    stki_failure failure;
} coco_job;

/* An object with one of COCO's lists, which is not the first of many as in JSON Lines. */
static bool recognise(const char *path, stki_input *first)
{
    (void)path;
    stki_span text;
    text.data = (const char *)stki_input_peek(first, &text.size);
    if (stki_span_starts_with(text, STKI_UTF8_MARK)) {
        text = stki_span_after(text, strlen(STKI_UTF8_MARK));
    }
    bool has_list = false;
    stki_json_walk walk = stki_json_enter(text, '{');
    for (bool goes_on = !walk.is_broken; goes_on;) {
        goes_on = stki_json_next(&walk);
        has_list |= stki_json_key_is(walk.key, "images") ||
                    stki_json_key_is(walk.key, "annotations") ||
                    stki_json_key_is(walk.key, "categories");
    }
    return has_list && (walk.is_broken || !stki_json_starts(stki_json_skip_space(walk.rest), '{'));
}

static uint64_t fingerprint(void *state)
{
    const stki_coco *coco = state;
    uint64_t hash = coco->exif;
    for (int64_t index = 0; index < coco->file_count; index++) {
        hash = stki_combine(hash, coco->files[index].catalogue.hash);
    }
    for (int32_t index = 0; index < coco->key_count; index++) {
        hash = stki_combine_text(hash, kinds[coco->keys[index]].key);
    }
    return hash;
}

static void destroy(void *state)
{
    coco_source *source = state;
    for (int64_t index = 0; index < source->coco.file_count; index++) {
        stki_coco_catalogue_free(&source->coco.files[index].catalogue);
        stki_file_close(&source->coco.files[index].file);
    }
    stki_fields_free(&source->fields);
    stki_arena_free(&source->arena);
    free(source);
}

/* ---- Fields ---- */

static bool has_key(const stki_coco *coco, stki_coco_key key)
{
    bool is_there = false;
    for (int32_t index = 0; index < coco->key_count; index++) {
        is_there |= coco->keys[index] == key;
    }
    return is_there;
}

static bool needs_masks(const stki_coco *coco)
{
    return has_key(coco, STKI_COCO_SEGMENTATION) || has_key(coco, STKI_COCO_CATEGORY_MAP);
}

static stk_status find_key(const stki_source_field *field, stki_coco_key *key,
                           stki_failure *failure)
{
    for (*key = 0; *key < STKI_COCO_KEY_COUNT; ++*key) {
        if (strcmp(field->key, kinds[*key].key) == 0) {
            return STK_OK;
        }
    }
    stki_failure_set(failure, STK_E_INVALID, 0, "field \"%.100s\": COCO has no key \"%.100s\"",
                     field->output.name, field->key);
    for (size_t index = 0; index < STKI_COUNT(kinds); index++) {
        stki_failure_set(failure, STK_E_INVALID, 0, "%s%s %s", failure->cause,
                         index ? "," : "; the keys are", kinds[index].key);
    }
    return STK_E_INVALID;
}

static stk_status add_field(coco_source *source, stki_source_field *field, stki_failure *failure)
{
    stki_coco *coco = &source->coco;
    stki_coco_key key;
    STKI_TRY(find_key(field, &key, failure));
    if (field->type > STKI_TYPE_CLASS &&
        (field->type != STKI_TYPE_NUMBERS || field->output.dtype != kinds[key].dtype)) {
        return stki_fail(failure, STK_E_INVALID, "field \"%.100s\": COCO's %s is always %s",
                         field->output.name, field->key, stk_dtype_name(kinds[key].dtype));
    }
    if (key == STKI_COCO_IMAGE ? source->image_field != NULL : has_key(coco, key)) {
        return stki_fail(failure, STK_E_INVALID, "two fields have the key %s", field->key);
    }
    field->output.dtype = kinds[key].dtype;
    field->output.ndim = kinds[key].ndim;
    field->output.content = kinds[key].content;
    field->output.flags = kinds[key].flags;
    memcpy(field->shape, kinds[key].shape, sizeof kinds[key].shape);
    if (key == STKI_COCO_IMAGE) {
        source->image_field = &field->output;
    } else {
        source->outputs[coco->key_count] = &field->output;
        coco->keys[coco->key_count++] = key;
    }
    return STK_OK;
}

static stk_status choose_fields(coco_source *source, stk_files_opts opts, stki_failure *failure)
{
    if (opts.encoding && !stki_encoding_is_utf8(opts.encoding)) {
        return stki_fail(failure, STK_E_INVALID, "a COCO file is always read as UTF-8");
    }
    source->has_usual_fields = !opts.fields;
    opts.fields = opts.fields ? opts.fields : usual_fields;
    STKI_TRY(stki_fields_parse(&source->fields, &opts, failure));
    for (int32_t index = 0; index < source->fields.count; index++) {
        STKI_TRY(add_field(source, &source->fields.items[index], failure));
    }
    return source->image_field
               ? STK_OK
               : stki_fail(failure, STK_E_INVALID,
                           "the fields of a COCO file must include the image: image=file_name");
}

/* How many keypoints an object has is known only once the files have been read. */
static stk_status settle_keypoints(coco_source *source, stki_failure *failure)
{
    stki_coco *coco = &source->coco;
    for (int32_t index = 0; index < source->fields.count; index++) {
        if (source->fields.items[index].output.content == STK_CONTENT_KEYPOINTS) {
            source->fields.items[index].shape[1] = coco->keypoint_count;
        }
    }
    if (coco->keypoint_count == 0 && source->has_usual_fields) {
        source->outputs[--coco->key_count] = NULL;
    }
    coco->reads_texts = needs_masks(coco) || has_key(coco, STKI_COCO_KEYPOINTS);
    return coco->keypoint_count == 0 && has_key(coco, STKI_COCO_KEYPOINTS)
               ? stki_fail(failure, STK_E_DATA, "no annotation in %s has keypoints",
                           coco->files[0].path)
               : STK_OK;
}

/* ---- Looking a file over ---- */

static stk_status check_kind(coco_job *job, const stki_coco_file *file)
{
    const stki_coco_catalogue *catalogue = &file->catalogue;
    const stki_coco *coco = &job->source->coco;
    const char *missing = has_key(coco, STKI_COCO_BBOX) && catalogue->box_count == 0 ? "bbox"
                          : needs_masks(coco) && catalogue->segmentation_count == 0 ? "segmentation"
                                                                                    : NULL;
    return missing && catalogue->object_count > 0
               ? stki_fail(&job->failure, STK_E_DATA,
                           "no annotation in %s has a %s; `fields` chooses what is read, and "
                           "COCO's captions and panoptic segments are not among that",
                           file->path, missing)
               : STK_OK;
}

static stk_status check_map(coco_job *job, const stki_coco_file *file)
{
    bool has_zero = false;
    for (size_t index = 0; index < file->catalogue.object_count; index++) {
        int64_t category = file->catalogue.objects[index].category;
        if (category < 0 || category > UINT8_MAX) {
            return stki_fail(&job->failure, STK_E_DATA,
                             "%s has the category_id %" PRId64
                             ", and a category_map holds only 0 to 255; use the key segmentation",
                             file->path, category);
        }
        has_zero |= category == 0;
    }
    return has_zero ? stki_texts_add(&job->warnings, &job->failure,
                                     "%s has objects of category 0, which a category_map cannot "
                                     "tell from the background",
                                     file->path)
                    : STK_OK;
}

/* Each image that annotations name, but the file does not list, becomes a bad sample. */
static stk_status add_strays(coco_job *job, const stki_coco_file *file)
{
    const stki_coco_catalogue *catalogue = &file->catalogue;
    bool has_warned = false;
    for (int32_t number = 0; number < catalogue->ids.count; number++) {
        const stki_coco_image *image = &catalogue->images[number];
        if (image->is_listed) {
            continue;
        }
        char cause[4 * STKI_EXCERPT_SIZE];
        snprintf(cause, sizeof cause, "%s%s has the image_id %s, which no image has",
                 *image->first_id ? "annotation " : "an annotation", image->first_id,
                 stki_excerpt_of(stki_string_table_at(&catalogue->ids, number)).text);
        STKI_TRY(stki_file_list_add_bad(job->list, file->path, cause, &job->failure));
        if (!has_warned) {
            STKI_TRY(stki_texts_add(&job->warnings, &job->failure,
                                    "in %s, %s; each such id is a bad sample, and there are %zu",
                                    file->path, cause,
                                    (size_t)catalogue->ids.count - catalogue->record_count));
        }
        has_warned = true;
    }
    return STK_OK;
}

static stk_status add_note(coco_job *job, const stki_coco_file *file)
{
    const stki_coco_catalogue *catalogue = &file->catalogue;
    int64_t crowds = 0;
    int64_t empty = 0;
    for (size_t index = 0; index < catalogue->object_count; index++) {
        crowds += catalogue->objects[index].is_crowd;
    }
    for (int32_t number = 0; number < catalogue->ids.count; number++) {
        empty += catalogue->images[number].object_count == 0;
    }
    return stki_texts_add(stki_file_list_notes(job->list), &job->failure,
                          "objects in %s: %zu; crowds among them: %" PRId64
                          "; images with none: %" PRId64,
                          file->path, catalogue->object_count, crowds, empty);
}

/* COCO keeps its images in another folder than its JSON, so a missing root is the usual mistake. */
static stk_status check_root(coco_job *job, const stki_coco_file *file, const char *root)
{
    const char *name = stki_file_list_name(job->list, file->first_record);
    char path[2 * PATH_MAX + 1];
    root = stki_path_is_absolute(name) ? "" : root;
    snprintf(path, sizeof path, "%s%s%s", root, stki_path_separator(root), name);
    return stki_exists(path)
               ? STK_OK
               : stki_texts_add(&job->warnings, &job->failure,
                                "the first image of %s is not at %s; `root` names the folder of "
                                "the images",
                                file->path, path);
}

/* ---- Opening ---- */

static stk_status keep_open(coco_job *job, stki_coco_file *file)
{
    char folder[PATH_MAX] = "";
    if (!stki_path_is_absolute(file->path)) {
        stki_working_folder(folder);
    }
    const char *path = stki_arena_format(&job->source->arena, "%s%s", folder, file->path);
    STKI_TRY(path ? stki_file_open(&file->file, path, file->path, NULL, &job->failure)
                  : stki_fail_memory(&job->failure));
    stki_file_keep(&file->file);
    return STK_OK;
}

static stk_status add_file(coco_job *job, stki_input *input)
{
    stki_coco *coco = &job->source->coco;
    stki_arena *arena = &job->source->arena;
    stki_coco_file *file = &coco->files[coco->file_count++];
    const char *path = stki_input_path(input);
    const char *root = job->opts->root;
    root = root ? root : stki_arena_format(arena, "%.*s", (int)(stki_path_name(path) - path), path);
    file->path = stki_arena_text(arena, path);
    file->first_record = stki_file_list_count(job->list);
    STKI_TRY(file->path && root ? stki_file_list_set_root(job->list, root, &job->failure)
                                : stki_fail_memory(&job->failure));
    STKI_TRY(stki_input_size(input) >= 0 && strcmp(path, "-") != 0 ? keep_open(job, file) : STK_OK);
    file->catalogue.keeps_texts = !file->file.path;
    const stki_coco_needs needs = {has_key(coco, STKI_COCO_BBOX), needs_masks(coco),
                                   has_key(coco, STKI_COCO_AREA)};
    STKI_TRY(stki_coco_catalogue_read(&file->catalogue, input, job->opts->max_line_bytes, needs,
                                      job->list, &job->failure));
    coco->keypoint_count = stki_max(coco->keypoint_count, file->catalogue.keypoint_count);
    STKI_TRY(check_kind(job, file));
    STKI_TRY(has_key(coco, STKI_COCO_CATEGORY_MAP) ? check_map(job, file) : STK_OK);
    STKI_TRY(check_root(job, file, root));
    STKI_TRY(add_strays(job, file));
    return add_note(job, file);
}

static stk_status add_files(coco_job *job, const char *const *paths, int64_t count,
                            stki_input *first)
{
    coco_source *source = job->source = calloc(1, sizeof *source);
    if (!job->list || !source) {
        free(source);
        return stki_fail_memory(&job->failure);
    }
    bool is_remote = false;
    for (int64_t index = 0; index < count; index++) {
        is_remote |= stki_is_remote(paths[index]);
    }
    stki_file_list_annotate(job->list, &(stki_annotations){source, source->outputs, stki_coco_read,
                                                           stki_coco_will_need, fingerprint,
                                                           destroy, is_remote});
    source->coco.exif = job->opts->exif;
    source->coco.max_bytes = job->opts->max_record_bytes;
    source->coco.files = stki_arena_zeroed(&source->arena, (size_t)count, sizeof(stki_coco_file));
    STKI_TRY(source->coco.files ? choose_fields(source, *job->opts, &job->failure)
                                : stki_fail_memory(&job->failure));
    STKI_TRY(add_file(job, first));
    for (int64_t index = 1; index < count; index++) {
        stki_input *input;
        STKI_TRY(stki_input_open(paths[index], &input, &job->failure));
        stk_status status = add_file(job, input);
        stki_input_close(input);
        STKI_TRY(status);
    }
    return settle_keypoints(source, &job->failure);
}

static stk_dataset *open_coco(const char *const *paths, int64_t count, stki_input *first,
                              const stk_files_opts *opts)
{
    coco_job job = {.opts = opts, .list = stki_file_list_new(opts, false)};
    stk_status status = add_files(&job, paths, count, first);
    stki_input_close(first);
    if (status != STK_OK) {
        stki_file_list_free(job.list);
        stki_texts_free(&job.warnings);
        return stki_ds_fail(NULL, NULL, &job.failure);
    }
    const stki_file_reader reader = {"coco", job.source->image_field, NULL};
    const stk_files_opts found = {.fields = opts->fields};
    return stki_ds_warn_of(
        stki_ds_settle(stki_ds_file_list(job.list, &reader), &found, STKI_OPTION_FIELDS),
        &job.warnings);
}

const stki_format stki_format_coco = {
    .name = "coco",
    .options = STKI_OPTION_ROOT | STKI_OPTION_FIELDS,
    .recognise = recognise,
    .open = open_coco,
};
