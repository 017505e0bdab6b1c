/* The train, eval and crop recipes. */
#include "bench/programs/common/recipe.h"
#include "bench/programs/common/seeking.h"
#include "bench/programs/common/terminal.h"

#define FIELD "image"

enum {
    DEFAULT_SIDE = 224,
    EVAL_SHORTER_SIDE = 256, /* for the default side */
    MOST_CHANNELS = 4
};

static const cli_numbers imagenet_mean = {{123.675F, 116.28F, 103.53F}, 3};
static const cli_numbers imagenet_deviation = {{58.395F, 57.12F, 57.375F}, 3};

static int64_t output_side(const data_flags *flags)
{
    return flags->size ? flags->size : DEFAULT_SIDE;
}

static int64_t eval_shorter_side(const data_flags *flags)
{
    return output_side(flags) * EVAL_SHORTER_SIDE / DEFAULT_SIDE;
}

stk_decode_opts recipe_decode_opts(const data_flags *flags)
{
    stk_decode_opts opts = flags->decode;
    opts.cache_bytes = flags->recipe == RECIPE_TRAIN ? (uint64_t)flags->cache : 0;
    opts.seek_index = seeking_index();
    opts.flags = flags->exif ? STK_DECODE_EXIF : 0;
    if (flags->dct_scaling && flags->recipe == RECIPE_TRAIN) {
        opts.dct_min_side = output_side(flags);
    } else if (flags->dct_scaling && flags->recipe == RECIPE_EVAL) {
        opts.dct_min_side = eval_shorter_side(flags);
    }
    return opts;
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

static int add_geometry(const data_flags *flags, stk_dataset **dataset)
{
    const stk_field *field = stk_ds_field(*dataset, FIELD);
    const stk_decode_opts decode = recipe_decode_opts(flags);
    int64_t size[2] = {output_side(flags), output_side(flags)};
    if (field->content == STK_CONTENT_ENCODED_IMAGE && flags->recipe == RECIPE_TRAIN) {
        *dataset = stk_ds_decode_random_crop(*dataset, FIELD, size[0], size[1], NULL, &decode);
        return 0;
    }
    if (field->content == STK_CONTENT_ENCODED_IMAGE) {
        *dataset = stk_ds_decode_image(*dataset, FIELD, &decode);
    } else if (flags->channel_order) {
        *dataset = stk_ds_as_image(*dataset, FIELD, is_planar(field) ? STK_CHW : STK_HWC,
                                   flags->channel_order == ORDER_BGR ? STK_FIELD_BGR : 0);
    }
    if (flags->recipe != RECIPE_EVAL) {
        *dataset = recipe_cache(flags, *dataset);
    }
    if (flags->recipe == RECIPE_TRAIN) {
        *dataset = stk_ds_random_resized_crop(*dataset, FIELD, size[0], size[1], NULL);
    } else if (flags->recipe == RECIPE_EVAL) {
        *dataset = stk_ds_resize_shorter(*dataset, FIELD, eval_shorter_side(flags), NULL);
        *dataset = stk_ds_center_crop(*dataset, FIELD, size[0], size[1], NULL);
        *dataset = recipe_cache(flags, *dataset);
    } else if (flags->size || stk_ds_error(*dataset) || find_own_size(flags, *dataset, size) == 0) {
        *dataset = (flags->centres ? stk_ds_center_crop : stk_ds_random_crop)(
            *dataset, FIELD, size[0], size[1], STK_OPTS(stk_crop_opts, .padding = flags->pad));
    } else {
        return 1;
    }
    return 0;
}

/* One number stands for every channel. */
static int settle_numbers(const char *flag, cli_numbers *numbers, int channels,
                          const cli_numbers *for_colour, float otherwise)
{
    if (numbers->count == 0) {
        *numbers = channels == for_colour->count ? *for_colour : (cli_numbers){{otherwise}, 1};
    }
    if ((numbers->count != 1 && numbers->count != channels) || channels > CLI_MOST_NUMBERS) {
        return cli_fail_usage("%s has %d numbers, and the images have %d channels", flag,
                              numbers->count, channels);
    }
    for (; numbers->count < channels; numbers->count++) {
        numbers->values[numbers->count] = numbers->values[0];
    }
    return 0;
}

static int add_normalisation(const data_flags *flags, stk_dataset **dataset)
{
    static const stk_dtype dtypes[] = {STK_F32, STK_F32, STK_F16, STK_BF16, STK_U8};
    const stk_field *field = stk_ds_field(*dataset, FIELD);
    int channels = field->ndim == 2 ? 1 : (int)field->shape[is_planar(field) ? 0 : 2];
    cli_numbers mean = flags->mean;
    cli_numbers deviation = flags->deviation;
    if (settle_numbers("--mean", &mean, channels, &imagenet_mean, 0) != 0 ||
        settle_numbers("--std", &deviation, channels, &imagenet_deviation, UINT8_MAX) != 0) {
        return EXIT_USAGE;
    }
    *dataset = stk_ds_normalize(*dataset, FIELD, channels, mean.values, deviation.values,
                                dtypes[flags->dtype],
                                flags->layout == LAYOUT_HWC ? STK_HWC : STK_CHW, NULL);
    return 0;
}

int recipe_transform_images(const data_flags *flags, stk_dataset **dataset)
{
    int status = add_geometry(flags, dataset);
    if (status != 0) {
        return status;
    }
    if (flags->flip || (flags->recipe == RECIPE_TRAIN && !flags->no_flip)) {
        *dataset = stk_ds_random_flip(*dataset, FIELD, STK_FLIP_HORIZONTAL, 0.5, NULL);
    }
    if (flags->jitter > 0) {
        *dataset = stk_ds_color_jitter(*dataset, FIELD, flags->jitter, flags->jitter, flags->jitter,
                                       0, NULL);
    }
    status = recipe_check(*dataset);
    status = status ? status : add_normalisation(flags, dataset);
    if (flags->erase > 0) {
        *dataset = stk_ds_random_erase(*dataset, FIELD, flags->erase, NULL);
    }
    return status;
}
