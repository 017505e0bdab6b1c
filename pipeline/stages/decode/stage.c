/* The stages that decode. */
#include <stdlib.h>

#include "kernels/image/kernels.h"
#include "lib/base/options.h"
#include "pipeline/cache/cache.h"
#include "pipeline/stages/decode/seek_index.h"
#include "pipeline/stages/decode/whole_images.h"

typedef struct decode_state {
    stk_decode_opts opts;
    bool crops;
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

static stki_region choose_region(const stk_call *call, const decode_state *state,
                                 const stki_decode_plan *fresh)
{
    if (!state->crops) {
        return (stki_region){.height = fresh->height, .width = fresh->width};
    }
    stki_random random = stki_call_random_for(call, state->salt);
    return stki_draw_crop(&random, &state->crop, fresh->height, fresh->width);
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

static stk_status check_input(const stk_dataset *dataset, const char *name, stki_failure *failure)
{
    const stk_field *field;
    STKI_TRY(stki_ds_need_field(dataset, name, &field, failure));
    bool may_be_file =
        field->content == STK_CONTENT_ENCODED_IMAGE || field->content == STK_CONTENT_PLAIN;
    if (!may_be_file || field->dtype != STK_U8 || field->ndim != 1) {
        return stki_fail(failure, STK_E_INVALID,
                         "field \"%s\" does not hold the bytes of an image file", name);
    }
    return STK_OK;
}

static stk_status load_options(stk_decode_opts *opts, const stk_decode_opts *given,
                               stki_failure *failure)
{
    STKI_TRY(STKI_LOAD_OPTIONS(opts, given, failure));
    if (opts->flags & ~(uint64_t)STK_DECODE_EXIF) {
        return stki_fail(failure, STK_E_INVALID, "unknown flags");
    }
    if (opts->dct_min_side < 0 || opts->max_pixels < 0 || opts->max_scans < 0) {
        return stki_fail(failure, STK_E_INVALID,
                         "dct_min_side, max_pixels and max_scans may not be negative");
    }
    return STK_OK;
}

/* The limits count too, since they decide which samples are skipped or replaced. */
static uint64_t hash_settings(const decode_state *state)
{
    uint64_t hash = stki_combine_text(state->opts.flags, "decode");
    hash = stki_combine(hash, (uint64_t)state->opts.dct_min_side);
    hash = stki_combine(hash, (uint64_t)state->opts.max_pixels);
    hash = stki_combine(hash, (uint64_t)state->opts.max_scans);
    return state->crops ? stki_region_limits_hash(hash, &state->crop) : hash;
}

/* `crop` may be NULL. */
static stk_dataset *add_decode(stk_dataset *dataset, const char *builder, const char *field,
                               const stki_region_limits *crop, const stk_decode_opts *opts)
{
    stki_failure failure;
    decode_state settings = {.crops = crop != NULL};
    if (check_input(dataset, field, &failure) != STK_OK ||
        load_options(&settings.opts, opts, &failure) != STK_OK) {
        return stki_ds_fail(dataset, builder, &failure);
    }
    if (!crop && settings.opts.cache_bytes > 0) {
        stki_failure_set(&failure, STK_E_INVALID, 0,
                         "cache_bytes is for decoding with a crop; add stk_ds_cache() instead");
        return stki_ds_fail(dataset, builder, &failure);
    }
    if (crop) {
        settings.crop = *crop;
        settings.salt = stki_ds_next_salt(dataset, STKI_KIND_RESIZED_CROP);
    }
    decode_state *state = malloc(sizeof *state);
    if (!state) {
        (void)stki_fail_memory(&failure);
        return stki_ds_fail(dataset, builder, &failure);
    }
    *state = settings;
    stki_seek_index_ref(state->opts.seek_index);
    const stk_field pixels = {
        .struct_size = sizeof pixels,
        .name = field,
        .shape = (const int64_t[]){STK_DIM_ANY, STK_DIM_ANY, STKI_RGB},
        .ndim = 3,
        .dtype = STK_U8,
        .content = STK_CONTENT_IMAGE_HWC,
    };
    const stki_stage stage = {
        .kind = crop ? STKI_KIND_RESIZED_CROP : "decode",
        .name = "decode",
        .settings = hash_settings(state),
        .flags = (crop ? STKI_STAGE_RANDOM : 0U) |
                 (settings.opts.seek_index ? STKI_STAGE_GROWS_INDEX : 0U),
        .inputs = (const char *const[]){field, NULL},
        .outputs = (const stk_field *const[]){&pixels, NULL},
        .state = state,
        .run = run,
        .destroy = destroy,
        .worker_init = start_worker,
        .worker_fini = end_worker,
    };
    dataset = stki_ds_stage(dataset, &stage);
    uint64_t budget = settings.opts.cache_bytes;
    return budget > 0 ? stki_ds_attach_cache(dataset, builder, budget) : dataset;
}

stk_dataset *stk_ds_decode_image(stk_dataset *dataset, const char *field,
                                 const stk_decode_opts *opts)
{
    return add_decode(dataset, "decode_image", field, NULL, opts);
}

stk_dataset *stk_ds_decode_random_crop(stk_dataset *dataset, const char *field, int64_t height,
                                       int64_t width, const stk_resized_crop_opts *crop_opts,
                                       const stk_decode_opts *decode_opts)
{
    const char *builder = "decode_random_crop";
    stki_failure failure;
    stki_region_limits crop;
    if (stki_check_sides(height, width, &failure) != STK_OK ||
        stki_load_crop_limits(&crop, crop_opts, &failure) != STK_OK) {
        return stki_ds_fail(dataset, builder, &failure);
    }
    dataset = add_decode(dataset, builder, field, &crop, decode_opts);
    return stk_ds_resize(dataset, field, height, width, NULL);
}
