/* The values that the recipes' descriptions name, from the flags and the fields. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/common/descriptions.h"
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/seeking.h"
#include "bench/programs/common/terminal.h"
#include "lib/wording/sentences.h"

#define FIELD "image"

enum {
    /* These two are for the default --size of their recipes, and scale with it. */
    DINO_SMALL_SIDE = 96,
    SEGMENT_BASE_SIDE = 520,
    MOST_CHANNELS = 4,
    DECODED_CHANNELS = 3,
    STREAM_WINDOW = 1024
};

static const double USUAL_CROP_SHARE = 0.875;
static const cli_numbers imagenet_mean = {{123.675F, 116.28F, 103.53F}, 3};
static const cli_numbers imagenet_deviation = {{58.395F, 57.12F, 57.375F}, 3};

static void set(json_t *values, const char *name, json_t *value)
{
    json_object_set_new(values, name, cli_need(value));
}

/* Zero leaves the stage's default. */
static void set_count(json_t *values, const char *name, int64_t count)
{
    set(values, name, count ? json_integer(count) : json_null());
}

static void add_name(json_t *values, const char *list, const char *name)
{
    if (!json_object_get(values, list)) {
        set(values, list, json_array());
    }
    json_array_append_new(json_object_get(values, list), json_string_nocheck(name));
}

static bool is_encoded(const stk_field *field)
{
    return field && field->content == STK_CONTENT_ENCODED_IMAGE;
}

static void set_flags(json_t *values, data_flags flags)
{
    const cli_table tables[] = {{data_flag_table, &flags}, {0}};
    for (const cli_flag *flag = data_flag_table; flag->help; flag++) {
        cli_kind kind = flag->kind;
        bool has_value = kind != FLAG_HEADING && kind != FLAG_TEXTS && kind != FLAG_SHARD;
        char *text = has_value ? cli_flag_value(tables, flag->name) : NULL;
        if (text && kind == FLAG_SWITCH) {
            set(values, flag->name, json_true());
        } else if (text && (kind == FLAG_TEXT || kind == FLAG_CHOICE || kind == FLAG_NUMBERS)) {
            set(values, flag->name, json_string_nocheck(text));
        } else if (text) {
            json_object_set_new(values, flag->name, json_loads(text, JSON_DECODE_ANY, NULL));
        }
        free(text);
    }
}

static void set_fields(json_t *values, const data_flags *flags, const stk_dataset *dataset)
{
    const stk_field *image = stk_ds_field(dataset, FIELD);
    const stk_field *data = stk_ds_field(dataset, "data");
    set(values, "encoded", json_boolean(is_encoded(image)));
    set(values, "raw", json_boolean(!is_encoded(image)));
    set(values, "sparse", json_boolean(stk_ds_field(dataset, "data_indices")));
    set(values, "mixed", json_string(image ? FIELD : "data"));
    if (data && data->ndim == 1 && data->shape[0] == STK_DIM_ANY) {
        add_name(values, "padded", "data");
    } else if (stk_ds_field(dataset, "text") && !recipe_has_named_fields(flags)) {
        add_name(values, "padded", "text");
    }
    if (recipe_reads_tokens(dataset)) {
        add_name(values, "padded", stk_ds_field_at(dataset, 0)->name);
    }
    set(values, "encodes", json_boolean(flags->tokenizer && stk_ds_field(dataset, "text")));
    const stk_field *field;
    for (int32_t index = 0; (field = stk_ds_field_at(dataset, index)); index++) {
        if ((field != image && is_encoded(field)) || field->content == STK_CONTENT_ENCODED_MASK) {
            add_name(values, "further_encoded", field->name);
        }
    }
}

static void set_order(json_t *values, const data_flags *flags, const stk_dataset *dataset)
{
    bool shuffles = !flags->balance && !flags->no_shuffle;
    int64_t window = flags->shuffle_window        ? flags->shuffle_window
                     : stk_ds_is_indexed(dataset) ? 0
                                                  : STREAM_WINDOW;
    /* Packed rows come from documents that have had all this. */
    set(values, "orders", json_boolean(!flags->is_packed));
    set(values, "passes_bad", json_boolean(flags->on_bad != STK_BAD_FAIL));
    set(values, "shuffles", json_boolean(shuffles && !window));
    set_count(values, "window", shuffles ? window : 0);
    set(values, "shard", json_integer(flags->shard.index));
    set_count(values, "shards", flags->shard.count);
    set(values, "--tail", json_string(recipe_tail_name(flags)));
    if (flags->bucket && flags->recipe == RECIPE_TEXT) {
        set(values, "bucket_by", json_string("tokens"));
    }
    set(values, "only_cutmix", json_boolean(flags->mixup == 0 && flags->cutmix > 0));
}

json_t *recipe_values(const data_flags *flags, const stk_dataset *dataset)
{
    json_t *values = cli_need(json_object());
    bool has_fixed_length = flags->max_length && !flags->bucket;
    set_flags(values, *flags);
    if (flags->end_token < 0) {
        json_object_del(values, "--end-token");
    }
    set_fields(values, flags, dataset);
    set_order(values, flags, dataset);
    set(values, "seeks", json_boolean(seeking_index()));
    set(values, "fixed_length", json_boolean(has_fixed_length));
    set(values, "free_length", json_boolean(!has_fixed_length));
    if (flags->known_vocabulary && flags->recipe == RECIPE_TEXT) {
        set(values, "--vocab", json_true());
    }
    return values;
}

static bool is_used(const char *flag, const data_flags *flags, const json_t *values)
{
    const recipe_description *recipe = &recipe_descriptions[flags->recipe];
    const stki_sentence quoted = stki_say("\"%s\"", flag);
    const char *idle = value_holds(json_object_get(values, "encoded")) ? "--channel-order"
                       : json_object_get(values, "further_encoded")
                           ? "--dct-scaling"
                           : "--exif --dct-scaling --channels --depth --basic-formats";
    if (is_among(flag, idle) || (flags->dtype == DTYPE_U8 && is_among(flag, "--mean --std"))) {
        return false;
    }
    if (flags->is_scored_too && strcmp(flag, "--crop-pct") == 0 && recipe->scored_as) {
        return true;
    }
    return strstr(recipe->stages, quoted.text) || strstr(order_description, quoted.text) ||
           is_among(flag, recipe->also_takes) || is_among(flag, "--recipe --no-flip");
}

void recipe_warn_of_unused(const data_flags *flags, const json_t *values)
{
    const char *name = recipe_name(flags->recipe);
    for (const cli_flag *flag = data_flags_under("Recipe"); flag->name; flag++) {
        if (value_holds(json_object_get(values, flag->name)) &&
            !is_used(flag->name, flags, values)) {
            cli_warn("the %s recipe has no use for %s here", name, flag->name);
        }
    }
    if ((flags->seeks || flags->seek_file) && !value_holds(json_object_get(values, "encoded"))) {
        cli_warn("the %s recipe has no use for a seek index here", name);
    }
}

int64_t recipe_shorter_side(int64_t side, double share)
{
    return (int64_t)fmin((double)side / (share > 0 ? share : USUAL_CROP_SHARE), INT32_MAX);
}

static bool is_planar(const stk_field *field)
{
    if (field->content == STK_CONTENT_IMAGE_CHW || field->content == STK_CONTENT_IMAGE_HWC) {
        return field->ndim == 3 && field->content == STK_CONTENT_IMAGE_CHW;
    }
    return field->ndim == 3 && (field->shape[2] == STK_DIM_ANY || field->shape[2] > MOST_CHANNELS);
}

/* The height and width that the images declare, or else those of the first sound one. */
static int find_own_size(const data_flags *flags, stk_dataset *pixels, int64_t size[2])
{
    const stk_field *field = stk_ds_field(pixels, FIELD);
    int axis = is_planar(field);
    if (field->ndim < 2) {
        return 0; /* the crop says what is wrong */
    }
    size[0] = field->shape[axis];
    size[1] = field->shape[axis + 1];
    if (size[0] != STK_DIM_ANY && size[1] != STK_DIM_ANY) {
        return 0;
    }
    if (!stk_ds_is_indexed(pixels) && recipe_reads_once(flags)) {
        return cli_fail_usage("the crop recipe needs --size to read from a pipe");
    }
    int32_t policy = flags->on_bad == STK_BAD_FAIL ? STK_BAD_FAIL : STK_BAD_SKIP;
    stk_dataset *first = stk_ds_batch(stk_ds_on_bad_sample(stk_ds_ref(pixels), policy, NULL), 1,
                                      STK_TAIL_KEEP, NULL);
    stk_iter *iter = stk_iter_open(first, STK_OPTS(stk_iter_opts, .threads = STK_THREADS_INLINE));
    stk_ds_release(first);
    stk_batch *batch;
    stk_status status = stk_iter_next(iter, &batch);
    if (status == STK_OK) {
        size[0] = stk_batch_field(batch, FIELD)->shape[axis + 1];
        size[1] = stk_batch_field(batch, FIELD)->shape[axis + 2];
        stk_batch_release(batch);
    } else {
        cli_fail("%s", status == STK_END ? "the source has no sound image"
                                         : stk_iter_error(iter)->message);
    }
    stk_iter_close(iter);
    return status != STK_OK;
}

/* `length` goes with the recipe's default side. */
static void set_scaled(json_t *values, const char *name, int length, int64_t side,
                       const recipe_description *recipe)
{
    int64_t scaled = recipe->side ? length * side / recipe->side : 0;
    set_count(values, name, scaled > 1 ? scaled : 1);
}

static int set_geometry(json_t *values, const data_flags *flags, stk_dataset *source)
{
    const recipe_description *recipe = &recipe_descriptions[flags->recipe];
    int64_t side = flags->size ? flags->size : recipe->side;
    int64_t size[2] = {side, side};
    int status = 0;
    if (side == 0) {
        stk_dataset *pixels = stk_ds_ref(source);
        status = stages_add(flags, decoding_description, values, &pixels);
        status = status ? status : find_own_size(flags, pixels, size);
        stk_ds_release(pixels);
    }
    set_count(values, "--size", side);
    int64_t shorter_side = recipe_shorter_side(side, flags->crop_share);
    set_count(values, "shorter_side", shorter_side);
    set_scaled(values, "small_view_side", DINO_SMALL_SIDE, side, recipe);
    set_scaled(values, "half_base_side", SEGMENT_BASE_SIDE / 2, side, recipe);
    set_scaled(values, "twice_base_side", SEGMENT_BASE_SIDE * 2, side, recipe);
    if (flags->dct_scaling && is_among("--dct-scaling", recipe->also_takes)) {
        set_count(values, "dct_side", flags->recipe == RECIPE_EVAL ? shorter_side : side);
    }
    set(values, "crop", json_string(flags->centres ? "center_crop" : "random_crop"));
    set(values, "height", json_integer(size[0]));
    set(values, "width", json_integer(size[1]));
    set(values, "--flip",
        json_boolean(flags->flip || (recipe->flips && !flags->no_flip && !flags->centres)));
    return status;
}

/* One number stands for every channel. The defaults are for 8 bits, and `scale` widens them. */
static int set_numbers(json_t *values, const char *name, cli_numbers numbers, int64_t channels,
                       const cli_numbers *for_colour, float otherwise, double scale)
{
    scale = numbers.count == 0 ? scale : 1;
    if (numbers.count == 0) {
        numbers = channels == for_colour->count ? *for_colour : (cli_numbers){{otherwise}, 1};
    }
    if ((numbers.count != 1 && numbers.count != channels) || channels > CLI_MOST_NUMBERS) {
        return cli_fail_usage("%s has %d numbers, and the images have %d channels", name,
                              numbers.count, (int)channels);
    }
    json_t *list = json_array();
    for (int channel = 0; channel < channels; channel++) {
        json_array_append_new(
            list, json_real((float)(scale * numbers.values[numbers.count > 1 ? channel : 0])));
    }
    set(values, name, list);
    return 0;
}

static bool is_image(const stk_field *field)
{
    return field->content == STK_CONTENT_ENCODED_IMAGE || field->content == STK_CONTENT_IMAGE_HWC ||
           field->content == STK_CONTENT_IMAGE_CHW;
}

static bool is_mask(const stk_field *field)
{
    return field->content == STK_CONTENT_ENCODED_MASK || field->content == STK_CONTENT_MASK;
}

/* Resizing it as a picture would blend its classes. */
static bool is_unmarked_mask(const stk_field *field)
{
    return !is_mask(field) && strcmp(field->name, "mask") == 0 &&
           (field->ndim >= 2 || is_image(field));
}

/* The companions of the image stay on it: further images by `also`, and the rest by their marks. */
static int set_companions(json_t *values, const data_flags *flags, const stk_dataset *source)
{
    add_name(values, "images", FIELD);
    bool has_mask = false;
    bool has_boxes = false;
    const stk_field *field;
    for (int32_t index = 0; (field = stk_ds_field_at(source, index)); index++) {
        bool is_further_image = is_image(field) && strcmp(field->name, FIELD) != 0;
        if (is_unmarked_mask(field)) {
            set(values, "has_unmarked_mask", json_true());
        } else if (is_further_image) {
            add_name(values, "also", field->name);
            add_name(values, "images", field->name);
        }
        bool holds_mask = is_mask(field) || is_unmarked_mask(field);
        bool holds_boxes = field->content == STK_CONTENT_BOXES;
        if (is_further_image || holds_mask || holds_boxes || (field->flags & STK_FIELD_PER_BOX)) {
            add_name(values, "companions", field->name);
        }
        has_mask |= holds_mask;
        has_boxes |= holds_boxes;
    }
    if (flags->recipe == RECIPE_SEGMENT && !has_mask) {
        return cli_fail_usage("the segment recipe needs masks, and this source has none; give %s",
                              has_boxes ? "--field image=file_name --field mask=category_map"
                                        : "--masks DIR, or name a --field of the type mask");
    }
    if (flags->recipe == RECIPE_DETECT && !has_boxes) {
        return cli_fail_usage("the detect recipe needs boxes, and this source has none; give a "
                              "COCO file, or mark them with as_boxes in a --pipeline");
    }
    return 0;
}

static void set_augmentation(json_t *values, const data_flags *flags)
{
    const cli_numbers *policy = &flags->rand_augment;
    double erase = recipe_descriptions[flags->recipe].erase;
    set(values, "changes", json_real(policy->values[0]));
    set(values, "magnitude", json_real(policy->values[1]));
    set(values, "names_no_policy", json_boolean(!policy->count && !flags->trivial_augment));
    if (flags->erase == 0 && !cli_was_given("--erase")) {
        set(values, "--erase", json_real(erase));
    }
    /* Noise needs normalised values. */
    set(values, "noise", json_string(flags->dtype == DTYPE_U8 ? "zeros" : "noise"));
}

int recipe_image_values(const data_flags *flags, stk_dataset *source, json_t *values)
{
    const stk_field *field = stk_ds_field(source, FIELD);
    int64_t channels = is_encoded(field) ? (flags->channels == 1 ? 1 : DECODED_CHANNELS)
                       : field->ndim < 3 ? 1
                                         : field->shape[is_planar(field) ? 0 : 2];
    double scale = is_encoded(field) && flags->depth == 16 ? (double)UINT16_MAX / UINT8_MAX : 1;
    set(values, "bgr", json_boolean(flags->channel_order == ORDER_BGR));
    set(values, "own_layout", json_string(is_planar(field) ? "chw" : "hwc"));
    int status = set_numbers(values, "--mean", flags->mean, channels, &imagenet_mean, 0, scale);
    status = status ? status
                    : set_numbers(values, "--std", flags->deviation, channels, &imagenet_deviation,
                                  UINT8_MAX, scale);
    set_augmentation(values, flags);
    status = status ? status : set_companions(values, flags, source);
    return status ? status : set_geometry(values, flags, source);
}
