/* The stages that decode. */
#include <math.h>
#include <stdlib.h>

#include "kernels/image/kernels.h"
#include "lib/base/options.h"
#include "pipeline/cache/cache.h"
#include "pipeline/stages/decode/seek_index.h"
#include "pipeline/stages/decode/whole_images.h"
#include "pipeline/stages/image/resized_crop.h"

/* The arguments of both stages; decoding whole images uses only `crop.field` of the crop. */
typedef struct decode {
    stki_resized_crop crop;
    stk_decode_opts opts;
} decode;

typedef struct decode_state {
    stki_arena arena;
    stk_decode_opts opts;
    bool crops;
    stki_region_limits crop;
    uint64_t salt;
    /* Of each input: the file, and then the pixels that must have its size. */
    const char **names;
    stki_pixel_format *formats;
} decode_state;

static void destroy(void *opaque)
{
    decode_state *state = opaque;
    stk_seek_index_release(state->opts.seek_index);
    stki_arena_free(&state->arena);
    free(state);
}

static stk_status start_worker(void *state, void **local)
{
    (void)state;
    *local = stki_decoder_new();
    return *local ? STK_OK : STK_E_NOMEM;
}

static void end_worker(void *state, void *local)
{
    (void)state;
    stki_decoder_free(local);
}

static stki_region choose_region(const stk_call *call, const decode_state *state,
                                 const stki_decode_plan *fresh)
{
    if (!state->crops) {
        return (stki_region){.height = fresh->height, .width = fresh->width};
    }
    stki_random random = stki_call_random_for(call, state->salt);
    return stki_draw_crop(&random, &state->crop, fresh->height, fresh->width);
}

/* The next stage crops the fields of `also`, and by then the image's full size is not known. */
static stk_status check_sizes(stk_call *call, const decode_state *state,
                              const stki_decode_plan *fresh)
{
    for (int32_t input = 1; state->names[input]; input++) {
        const int64_t *shape = stki_call_value(call, input)->shape;
        const stki_image sizes[] = {{.height = fresh->height, .width = fresh->width},
                                    stki_image_of(&state->formats[input], shape, NULL)};
        if (sizes[0].height != sizes[1].height || sizes[0].width != sizes[1].width) {
            return stki_fail_unlike(stki_call_failure(call), STK_E_DATA,
                                    (const char *const[]){state->names[0], state->names[input]},
                                    sizes);
        }
    }
    return STK_OK;
}

static stk_status run(stk_call *call, void *opaque)
{
    const decode_state *state = opaque;
    const stki_whole_image *whole = stki_call_cached(call);
    if (whole) {
        return stki_whole_image_output(call, whole, choose_region(call, state, &whole->plan));
    }
    const stki_value *file = stki_call_value(call, 0);
    stki_failure *failure = stki_call_failure(call);
    stki_decode_plan plan;
    STKI_TRY(
        stki_decode_plan_open(&plan, file->data, (size_t)file->shape[0], &state->opts, failure));
    STKI_TRY(check_sizes(call, state, &plan));
    plan.request.index_room = stki_call_index_room(call);
    const stki_region region = choose_region(call, state, &plan);
    if (state->opts.cache_bytes > 0) {
        STKI_TRY(stki_whole_image_admit(call, stk_call_local(call), &plan, &whole));
    }
    if (whole) {
        return stki_whole_image_output(call, whole, region);
    }
    stki_decode_plan_narrow(&plan, region);
    STKI_TRY(stki_call_reserve(call, stki_decode_plan_memory(&plan),
                               (size_t)(plan.height * plan.width) * STKI_RGB));
    uint8_t *pixels = stk_call_output(call, 0, (int64_t[]){plan.height, plan.width, STKI_RGB});
    if (!pixels) {
        return STK_E_NOMEM;
    }

    stki_decoder *decoder = stk_call_local(call);
    stk_status status = stki_decoder_run(decoder, &plan, pixels, failure);
    stki_decoder_trim(decoder, stki_call_kept_memory(call));
    return status;
}

static stk_status run_mask(stk_call *call, void *opaque)
{
    const decode_state *state = opaque;
    const stki_value *file = stki_call_value(call, 0);
    stki_failure *failure = stki_call_failure(call);
    stki_decode_plan plan;
    STKI_TRY(
        stki_decode_plan_open(&plan, file->data, (size_t)file->shape[0], &state->opts, failure));
    STKI_TRY(stki_call_reserve(call, (size_t)plan.file.working_size,
                               (size_t)(plan.height * plan.width)));
    uint8_t *indices = stk_call_output(call, 0, (int64_t[]){plan.height, plan.width});
    return indices ? stki_decoder_run_mask(stk_call_local(call), &plan, indices, failure)
                   : STK_E_NOMEM;
}

static stk_status check_input(const stk_dataset *dataset, const char *name, bool crops,
                              stki_failure *failure)
{
    const stk_field *field;
    STKI_TRY(stki_ds_need_field(dataset, name, &field, failure));
    if (crops && field->content == STK_CONTENT_ENCODED_MASK) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" holds masks, which only decode_image takes", name);
    }
    bool may_be_file = field->content == STK_CONTENT_ENCODED_MASK ||
                       field->content == STK_CONTENT_ENCODED_IMAGE ||
                       field->content == STK_CONTENT_PLAIN;
    if (!may_be_file || field->dtype != STK_U8 || field->ndim != 1) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" does not hold the bytes of an image file", name);
    }
    return STK_OK;
}

/* In C, and in saved states, a limit of 0 is one that is not set. */
static stk_status take_limit(int64_t *limit, const char *name, stki_failure *failure)
{
    if (*limit < 1 && *limit != STKI_UNSET) {
        return stki_fail(failure, STK_E_INVALID, "%s must be at least 1, and is %lld", name,
                         (long long)*limit);
    }
    *limit = *limit == STKI_UNSET ? 0 : *limit;
    return STK_OK;
}

static stk_status take_inputs(decode_state *state, const stk_dataset *dataset,
                              const stki_resized_crop *crop, stki_failure *failure)
{
    size_t count = 1;
    while (crop->opts.also && crop->opts.also[count - 1]) {
        count++;
    }
    state->names = stki_arena_zeroed(&state->arena, count + 1, sizeof *state->names);
    state->formats = stki_arena_zeroed(&state->arena, count, sizeof *state->formats);
    if (!state->names || !state->formats) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(check_input(dataset, crop->field, state->crops, failure));
    state->names[0] = stk_ds_field(dataset, crop->field)->name;
    for (size_t input = 1; input < count; input++) {
        stki_image image;
        STKI_TRY(stki_image_of_field(dataset, crop->opts.also[input - 1], &image, failure));
        state->names[input] = stk_ds_field(dataset, crop->opts.also[input - 1])->name;
        state->formats[input] = image.format;
    }
    return STK_OK;
}

static stk_status prepare(decode_state *state, const stk_dataset *dataset, const decode *given,
                          stki_failure *failure)
{
    if (state->opts.flags & ~(uint64_t)STK_DECODE_EXIF) {
        return stki_fail(failure, STK_E_INVALID, "unknown flags");
    }
    STKI_TRY(take_limit(&state->opts.max_pixels, "max_pixels", failure));
    STKI_TRY(take_limit(&state->opts.max_scans, "max_scans", failure));
    return take_inputs(state, dataset, &given->crop, failure);
}

/* The limits count too, since they decide which samples are skipped or replaced. */
static uint64_t hash_settings(const decode_state *state)
{
    uint64_t hash = stki_combine_text(state->opts.flags, "decode");
    hash = stki_combine(hash, (uint64_t)state->opts.dct_min_side);
    hash = stki_combine(hash, (uint64_t)state->opts.max_pixels);
    hash = stki_combine(hash, (uint64_t)state->opts.max_scans);
    if (state->crops) {
        hash = stki_fingerprint_number(hash, state->crop.min_area);
        hash = stki_fingerprint_number(hash, state->crop.max_area);
        hash = stki_fingerprint_number(hash, state->crop.min_ratio);
        hash = stki_fingerprint_number(hash, state->crop.max_ratio);
    }
    return hash;
}

static stk_status add_decode(stk_dataset **dataset, const decode *given, bool crops,
                             stki_failure *failure)
{
    decode_state *state = malloc(sizeof *state);
    if (!state) {
        return stki_fail_memory(failure);
    }
    *state = (decode_state){.opts = given->opts,
                            .crops = crops,
                            .crop = STKI_LIMITS_OF(given->crop.opts),
                            .salt = stki_ds_next_salt(*dataset, STKI_KIND_RESIZED_CROP)};
    stki_seek_index_ref(state->opts.seek_index);
    stk_status status = prepare(state, *dataset, given, failure);
    if (status != STK_OK) {
        destroy(state);
        return status;
    }
    bool is_mask = stk_ds_field(*dataset, given->crop.field)->content == STK_CONTENT_ENCODED_MASK;
    const stk_field pixels = {
        .struct_size = sizeof pixels,
        .name = given->crop.field,
        .shape = (const int64_t[]){STK_DIM_ANY, STK_DIM_ANY, STKI_RGB},
        .ndim = is_mask ? 2 : 3,
        .dtype = STK_U8,
        .content = is_mask ? STK_CONTENT_MASK : STK_CONTENT_IMAGE_HWC,
    };
    const stki_stage stage = {
        .kind = crops ? STKI_KIND_RESIZED_CROP : "decode",
        .name = "decode",
        .settings = hash_settings(state),
        .flags = (crops ? STKI_STAGE_RANDOM : 0U) |
                 (state->opts.seek_index ? STKI_STAGE_GROWS_INDEX : 0U),
        .inputs = state->names,
        .outputs = (const stk_field *const[]){&pixels, NULL},
        .state = state,
        .run = is_mask ? run_mask : run,
        .destroy = destroy,
        .worker_init = start_worker,
        .worker_fini = end_worker,
    };
    *dataset = stki_ds_stage(*dataset, &stage);
    return STK_OK;
}

static stk_status build_whole(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const decode *given = arguments;
    if (given->opts.cache_bytes > 0) {
        return stki_fail(failure, STK_E_INVALID,
                         "cache_bytes is for decoding with a crop; add stk_ds_cache() instead");
    }
    return add_decode(dataset, given, false, failure);
}

static stk_status build_cropped(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const decode *given = arguments;
    const char *const *also = given->crop.opts.also;
    if (also && *also && given->opts.dct_min_side > 0) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "dct_min_side widens the crop, so the fields of also would not line up");
    }
    uint64_t salt = stki_ds_next_salt(*dataset, STKI_KIND_RESIZED_CROP);
    STKI_TRY(add_decode(dataset, given, true, failure));
    if (given->opts.cache_bytes > 0) {
        *dataset = stki_ds_attach_cache(*dataset, "decode_random_crop", given->opts.cache_bytes);
    }
    return stki_resized_crop_finish(dataset, &given->crop, salt, failure);
}

/* clang-format off */
#define DECODE_FIELD                                                                               \
    {STKI_PARAM(stki_resized_crop, field, TEXT), "The field of image files.", .text = "image"}
#define DECODE_OPTIONS                                                                             \
    {STKI_PARAM_AT("exif", decode, opts.flags, BOOLEAN),                                           \
     "Turn and mirror images as their EXIF orientation says.", .bit = STK_DECODE_EXIF},            \
    {STKI_OPTION(decode, dct_min_side, INTEGER),                                                   \
     "Decode a JPEG at a smaller scale that leaves this many pixels a side; 0 for never.",         \
     .most = INFINITY},                                                                            \
    {STKI_OPTION(decode, max_pixels, INTEGER),                                                     \
     "A larger image is a bad sample; -1 for 2^28, and fewer from a tiny file.",                   \
     .number = STKI_UNSET},                                                                        \
    {STKI_OPTION(decode, max_scans, INTEGER),                                                      \
     "A JPEG with more scans is a bad sample; -1 for 100.", .number = STKI_UNSET},                 \
    {STKI_OPTION(decode, cache_bytes, UNSIGNED),                                                   \
     "When cropping, keep whole decoded images in up to this many bytes."},                        \
    {STKI_OPTION(decode, seek_index, SEEK_INDEX),                                                  \
     "An index of places inside JPEGs, which makes later crops faster."}
/* clang-format on */

static const stki_param whole_params[] = {DECODE_FIELD, DECODE_OPTIONS, {0}};
static const stki_param cropped_params[] = {
    DECODE_FIELD, STKI_RESIZED_CROP_PARAMS, DECODE_OPTIONS, {0}};

const stki_definition stki_def_decode_image = {
    "decode_image",
    "Decodes JPEG, PNG, WebP or BMP files to RGB pixels, and masks to their indices.", whole_params,
    STKI_ARGUMENTS_WITH_OPTS(decode), .build = build_whole};

const stki_definition stki_def_decode_random_crop = {
    "decode_random_crop", "Decodes only a random part of each image file, and resizes that.",
    cropped_params, STKI_ARGUMENTS_WITH_OPTS(decode), .build = build_cropped};

stk_dataset *stk_ds_decode_image(stk_dataset *dataset, const char *field,
                                 const stk_decode_opts *opts)
{
    return stki_ds_build(dataset, &stki_def_decode_image, &(decode){.crop.field = field}, opts);
}

stk_dataset *stk_ds_decode_random_crop(stk_dataset *dataset, const char *field, int64_t height,
                                       int64_t width, const stk_resized_crop_opts *crop_opts,
                                       const stk_decode_opts *decode_opts)
{
    stki_failure failure;
    decode given = {.crop = {field, height, .width = width}};
    if (STKI_LOAD_OPTIONS(&given.crop.opts, crop_opts, &failure) != STK_OK) {
        return stki_ds_fail(dataset, stki_def_decode_random_crop.name, &failure);
    }
    stki_params_default(cropped_params, &given, offsetof(decode, crop.opts), sizeof *crop_opts);
    return stki_ds_build(dataset, &stki_def_decode_random_crop, &given, decode_opts);
}
