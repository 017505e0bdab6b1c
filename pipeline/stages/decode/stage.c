/* The stages that decode. */
#include <math.h>
#include <stdlib.h>

#include "kernels/image/kernels.h"
#include "lib/base/options.h"
#include "pipeline/cache/cache.h"
#include "pipeline/chain/schema.h"
#include "pipeline/stages/decode/seek_index.h"
#include "pipeline/stages/decode/whole_images.h"
#include "pipeline/stages/image/followers.h"
#include "pipeline/stages/image/reach.h"
#include "pipeline/stages/image/resized_crop.h"

/* The arguments of both stages; decoding whole images uses only `crop.field` of the crop. */
typedef struct decode {
    stki_resized_crop crop;
    stk_decode_opts opts;
} decode;

typedef struct decode_state {
    stk_decode_opts opts;
    bool crops;      /* it draws a crop, and gives that as the image */
    bool is_partial; /* it gives the image's full size, but only the pixels that will be read */
    bool checks_all; /* and yet gives the verdict of decoding all of it */
    stki_region_limits crop;
    uint64_t salt;
} decode_state;

static void destroy(void *opaque)
{
    decode_state *state = opaque;
    stk_seek_index_release(state->opts.seek_index);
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

static stki_region choose_region(stk_call *call, const decode_state *state,
                                 const stki_decode_plan *fresh)
{
    if (state->is_partial && fresh->file.codec == &stki_codec_jpeg && !state->opts.cache_bytes) {
        return stki_image_reach(call, 0, fresh->height, fresh->width);
    }
    if (!state->crops) {
        return (stki_region){.height = fresh->height, .width = fresh->width};
    }
    stki_random random = stki_call_random_for(call, state->salt);
    return stki_draw_crop(&random, &state->crop, fresh->height, fresh->width);
}

/* NULL if the call has failed. */
static uint8_t *output_part(stk_call *call, const int64_t *full_shape, stki_region region,
                            size_t size)
{
    stki_region *part = stki_call_output_space(call, 0, sizeof *part);
    uint8_t *pixels = stki_call_output_space(call, 0, size);
    if (!part || !pixels) {
        return NULL;
    }
    *part = region;
    return stki_call_output_part(call, 0, pixels, full_shape, part) == STK_OK ? pixels : NULL;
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
    plan.request.index_room = stki_call_index_room(call);
    plan.request.checks_all = state->checks_all;
    const stki_region region = choose_region(call, state, &plan);
    if (state->opts.cache_bytes > 0) {
        STKI_TRY(stki_whole_image_admit(call, stk_call_local(call), &plan, &whole));
    }
    if (whole) {
        return stki_whole_image_output(call, whole, region);
    }
    const int64_t full_shape[] = {plan.height, plan.width, plan.samples.channels};
    stki_decode_plan_narrow(&plan, region);
    STKI_TRY(stki_call_reserve(call, stki_decode_plan_memory(&plan), stki_decode_plan_size(&plan)));
    bool is_whole = region.height == full_shape[0] && region.width == full_shape[1];
    uint8_t *pixels =
        state->is_partial && !is_whole
            ? output_part(call, full_shape, region, stki_decode_plan_size(&plan))
            : stk_call_output(call, 0, (int64_t[]){plan.height, plan.width, plan.samples.channels});
    if (!pixels) {
        return STK_E_NOMEM;
    }

    stki_decoder *decoder = stk_call_local(call);
    plan.file.spare_memory = stki_call_kept_memory(call);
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
    if (!indices) {
        return STK_E_NOMEM;
    }
    stki_decoder *decoder = stk_call_local(call);
    plan.file.spare_memory = stki_call_kept_memory(call);
    stk_status status = stki_decoder_run_mask(decoder, &plan, indices, failure);
    stki_decoder_trim(decoder, stki_call_kept_memory(call));
    return status;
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

/* Whether a source of files at or beneath `node` has annotations for the other orientation. */
static bool disputes_exif(const stk_dataset *node, bool exif)
{
    for (; node->input; node = node->input) {
        if (node->second && disputes_exif(node->second, exif)) {
            return true;
        }
    }
    if (node->sides[0]) {
        return disputes_exif(node->sides[0], exif) || disputes_exif(node->sides[1], exif);
    }
    const stk_files_opts *opts = &node->source.settled;
    bool is_annotated = false;
    for (int32_t index = 0; index < node->field_count; index++) {
        is_annotated |= stki_is_annotation(&node->fields[index]);
    }
    return is_annotated && opts->struct_size > 0 && (opts->exif != 0) != exif;
}

/* Nothing later could tell that an image lies otherwise than its boxes say. */
static stk_status check_orientation(const stk_dataset *dataset, const decode *given,
                                    stki_failure *failure)
{
    bool exif = given->opts.flags & STK_DECODE_EXIF;
    const stk_field *follower = NULL;
    if (disputes_exif(dataset, exif)) {
        STKI_TRY(stki_find_follower(dataset, given->crop.field, given->crop.opts.also, &follower,
                                    failure));
    }
    if (follower) {
        return stki_fail(failure, STK_E_INVALID,
                         "exif is set only for %s, so \"%s\" would not line up with a turned "
                         "image; set it for both the source and decoding, or for neither",
                         exif ? "decoding" : "the source", follower->name);
    }
    return STK_OK;
}

static stk_status prepare(decode_state *state, const stk_dataset *dataset, const decode *given,
                          bool crops, stki_failure *failure)
{
    if (state->opts.flags &
        ~(uint64_t)(STK_DECODE_EXIF | STK_DECODE_PARTIAL | STK_DECODE_BASIC_FORMATS)) {
        return stki_fail(failure, STK_E_INVALID, "unknown flags");
    }
    if (state->opts.channels != 1 && state->opts.channels != STKI_RGB) {
        return stki_fail(failure, STK_E_INVALID, "channels must be 1 or 3, and is %d",
                         state->opts.channels);
    }
    if (state->opts.depth != 8 && state->opts.depth != 16) {
        return stki_fail(failure, STK_E_INVALID, "depth must be 8 or 16, and is %d",
                         state->opts.depth);
    }
    STKI_TRY(take_limit(&state->opts.max_pixels, "max_pixels", failure));
    STKI_TRY(take_limit(&state->opts.max_scans, "max_scans", failure));
    STKI_TRY(check_input(dataset, given->crop.field, crops, failure));
    return check_orientation(dataset, given, failure);
}

/* The limits count too, since they decide which samples are skipped or replaced. */
static uint64_t hash_settings(const decode_state *state, bool crops)
{
    /* That flag is there to go on with a state from 1.0. */
    uint64_t hash =
        stki_combine_text(state->opts.flags & ~(uint64_t)STK_DECODE_BASIC_FORMATS, "decode");
    hash = stki_combine(hash, (uint64_t)state->opts.dct_min_side);
    hash = stki_combine(hash, (uint64_t)state->opts.max_pixels);
    hash = stki_combine(hash, (uint64_t)state->opts.max_scans);
    if (state->opts.channels != STKI_RGB || state->opts.depth != 8) {
        hash = stki_combine(hash, (uint64_t)state->opts.channels * (uint64_t)state->opts.depth);
    }
    if (crops) {
        hash = stki_fingerprint_number(hash, state->crop.min_area);
        hash = stki_fingerprint_number(hash, state->crop.max_area);
        hash = stki_fingerprint_number(hash, state->crop.min_ratio);
        hash = stki_fingerprint_number(hash, state->crop.max_ratio);
    }
    return hash;
}

/* `is_shared` says that other fields must line up with the image. */
static stk_status add_decode(stk_dataset **dataset, const decode *given, bool crops, bool is_shared,
                             stki_failure *failure)
{
    decode_state *state = malloc(sizeof *state);
    if (!state) {
        return stki_fail_memory(failure);
    }
    *state = (decode_state){.opts = given->opts,
                            .crops = crops && !is_shared,
                            .is_partial = crops ? is_shared : given->opts.dct_min_side == 0,
                            .checks_all = !crops && !(given->opts.flags & STK_DECODE_PARTIAL),
                            .crop = STKI_LIMITS_OF(given->crop.opts),
                            .salt = stki_ds_next_salt(*dataset, STKI_KIND_RESIZED_CROP)};
    stki_seek_index_ref(state->opts.seek_index);
    stk_status status = prepare(state, *dataset, given, crops, failure);
    if (status != STK_OK) {
        destroy(state);
        return status;
    }
    bool is_mask = stk_ds_field(*dataset, given->crop.field)->content == STK_CONTENT_ENCODED_MASK;
    const stk_field pixels = {
        .struct_size = sizeof pixels,
        .name = given->crop.field,
        .shape = (const int64_t[]){STK_DIM_ANY, STK_DIM_ANY, state->opts.channels},
        .ndim = is_mask ? 2 : 3,
        .dtype = is_mask || state->opts.depth == 8 ? STK_U8 : STK_U16,
        .content = is_mask ? STK_CONTENT_MASK : STK_CONTENT_IMAGE_HWC,
    };
    const stki_stage stage = {
        .kind = crops ? STKI_KIND_RESIZED_CROP : "decode",
        .name = "decode",
        .settings = hash_settings(state, crops),
        .flags = (crops ? STKI_STAGE_RANDOM : 0U) |
                 (state->opts.seek_index ? STKI_STAGE_GROWS_INDEX : 0U),
        .inputs = (const char *const[]){given->crop.field, NULL},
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

/* Tells whether other fields must line up with the image, which a DCT scale would undo. */
static stk_status check_sharing(const stk_dataset *dataset, const decode *given, bool *is_shared,
                                stki_failure *failure)
{
    const char *const *also = given->crop.opts.also;
    const stk_field *follower;
    STKI_TRY(stki_find_follower(dataset, given->crop.field, also, &follower, failure));
    const char *other = follower ? follower->name : also ? *also : NULL;
    *is_shared = other != NULL;
    if (other && given->opts.dct_min_side > 0) {
        return stki_fail(failure, STK_E_UNSUPPORTED,
                         "dct_min_side scales the image, so \"%s\" would not line up with it",
                         other);
    }
    return STK_OK;
}

static stk_status build_whole(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    const decode *given = arguments;
    if (given->opts.cache_bytes > 0) {
        return stki_fail(failure, STK_E_INVALID,
                         "cache_bytes is for decoding with a crop; add stk_ds_cache() instead");
    }
    /* The first stage on its image may have decoded it already. */
    const stk_field *field = stk_ds_field(*dataset, given->crop.field);
    if (field && field->content == STK_CONTENT_MASK) {
        return stki_schema_mark(dataset, field->name, field->content, field->flags, failure);
    }
    if (given->opts.dct_min_side > 0) {
        bool is_shared;
        STKI_TRY(check_sharing(*dataset, given, &is_shared, failure));
        if (given->opts.flags & STK_DECODE_PARTIAL) {
            return stki_fail(failure, STK_E_UNSUPPORTED, "give dct_min_side or partial, not both");
        }
    }
    return add_decode(dataset, given, false, false, failure);
}

static stk_status build_cropped(stk_dataset **dataset, void *arguments, stki_failure *failure)
{
    decode *given = arguments;
    given->opts.flags &= ~(uint64_t)STK_DECODE_PARTIAL; /* it always is */
    bool is_shared;
    STKI_TRY(check_sharing(*dataset, given, &is_shared, failure));
    STKI_TRY(stki_decode_masks(dataset, given->crop.field, given->crop.opts.also, failure));
    for (const char *const *name = given->crop.opts.also; name && *name; name++) {
        stki_image image;
        STKI_TRY(stki_image_of_field(*dataset, *name, &image, failure));
    }
    uint64_t salt = stki_ds_next_salt(*dataset, STKI_KIND_RESIZED_CROP);
    STKI_TRY(add_decode(dataset, given, true, is_shared, failure));
    if (given->opts.cache_bytes > 0) {
        *dataset = stki_ds_attach_cache(*dataset, "decode_random_crop", given->opts.cache_bytes);
    }
    return stki_resized_crop_finish(dataset, &given->crop, salt, !is_shared, failure);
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
     "An index of places inside JPEGs, which makes later crops faster."},                          \
    {STKI_OPTION(decode, channels, INTEGER), "1 for grey, or 3 for RGB.", .number = STKI_RGB},     \
    {STKI_OPTION(decode, depth, INTEGER), "8 for u8, or 16 for u16.", .number = 8},                \
    {STKI_PARAM_AT("basic_formats", decode, opts.flags, BOOLEAN),                                  \
     "TIFF, PGM and PPM files are bad samples, as in 1.0.", .bit = STK_DECODE_BASIC_FORMATS}
/* clang-format on */

static const stki_param whole_params[] = {
    DECODE_FIELD,
    DECODE_OPTIONS,
    {STKI_PARAM_AT("partial", decode, opts.flags, BOOLEAN),
     "Do not look for damage in a JPEG below the part that later crops and views keep.",
     .bit = STK_DECODE_PARTIAL},
    {0},
};
static const stki_param cropped_params[] = {
    DECODE_FIELD, STKI_RESIZED_CROP_PARAMS, DECODE_OPTIONS, {0}};

const stki_definition stki_def_decode_image = {
    "decode_image", "Decodes image files to grey or RGB pixels, and masks to their indices.",
    whole_params, STKI_ARGUMENTS_WITH_OPTS(decode), .build = build_whole};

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
