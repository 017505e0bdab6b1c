#include "bench/programs/common/recipe.h"

#include <string.h>
#include <sys/stat.h>

#include "bench/programs/common/outputs.h"
#include "bench/programs/common/terminal.h"

enum {
    STREAM_WINDOW = 1024
};

const char *recipe_name(int recipe)
{
    static const char *const names[] = {"", "train", "eval", "crop", "plain", "text"};
    return names[recipe];
}

int recipe_fail(stk_error *error)
{
    int status = cli_fail("%s", error->message);
    stk_error_free(error);
    return status;
}

int recipe_save_classes(const data_flags *flags, const stk_dataset *source)
{
    const char *path = flags->save_classes;
    stk_error *error;
    if (!path) {
        return 0;
    }
    if (!stk_ds_classes(source)) {
        return cli_fail(
            "there is no class map to save: the labels are absent, or numbers used as stored");
    }
    return stk_classes_save(stk_ds_classes(source), path, &error) == STK_OK ? 0
                                                                            : recipe_fail(error);
}

int recipe_open_source(const data_flags *flags, stk_dataset **source)
{
    stk_classes *classes = NULL;
    stk_error *error;
    if (flags->classes && stk_classes_load(flags->classes, &classes, &error) != STK_OK) {
        return recipe_fail(error);
    }
    stk_files_opts opts = flags->files;
    opts.classes = classes ? classes : opts.classes;
    opts.zero_based = flags->zero_based;
    if (flags->label_dtype) {
        opts.label_dtype = flags->label_dtype == LABELS_CLASSES ? STK_I64 : STK_F32;
    }
    *source = stk_from_files(flags->paths, flags->path_count, &opts);
    stk_classes_free(classes);
    if (stk_ds_error(*source)) {
        return cli_fail("%s", stk_ds_error(*source)->message);
    }
    return outputs_check_source(*source);
}

bool recipe_reads_once(const data_flags *flags)
{
    for (int index = 0; index < flags->path_count; index++) {
        struct stat info;
        if (strcmp(flags->paths[index], "-") == 0 ||
            (stat(flags->paths[index], &info) == 0 && !S_ISREG(info.st_mode) &&
             !S_ISDIR(info.st_mode))) {
            return true;
        }
    }
    return false;
}

int recipe_check(const stk_dataset *dataset)
{
    const stk_error *error = stk_ds_error(dataset);
    if (!error) {
        return 0;
    }
    return (error->status == STK_E_NOMEM ? cli_fail : cli_fail_usage)("%s", error->message);
}

stk_dataset *recipe_cache(const data_flags *flags, stk_dataset *dataset)
{
    return flags->cache > 0 ? stk_ds_cache(dataset, (uint64_t)flags->cache, NULL) : dataset;
}

int recipe_find_vocabulary(const data_flags *flags, stk_dataset *source, stk_vocab **vocabulary)
{
    stk_error *error;
    stk_status status;
    if (flags->vocabulary) {
        status = stk_vocab_load(flags->vocabulary, vocabulary, &error);
    } else {
        int32_t policy = flags->on_bad == STK_BAD_FAIL ? STK_BAD_FAIL : STK_BAD_SKIP;
        stk_dataset *sound = stk_ds_on_bad_sample(stk_ds_ref(source), policy, NULL);
        const stk_vocab_opts opts = {sizeof opts, (int32_t)flags->vocabulary_size,
                                     (int32_t)flags->threads};
        status = stk_vocab_build(sound, "text", &opts, vocabulary, &error);
        stk_ds_release(sound);
    }
    return status == STK_OK ? 0 : recipe_fail(error);
}

int recipe_save_vocabulary(const data_flags *flags, const stk_vocab *vocabulary)
{
    stk_error *error;
    if (vocabulary && flags->save_vocabulary &&
        stk_vocab_save(vocabulary, flags->save_vocabulary, &error) != STK_OK) {
        return recipe_fail(error);
    }
    return 0;
}

static int transform_text(const data_flags *flags, stk_dataset **dataset)
{
    stk_vocab *vocabulary = NULL;
    int status = flags->known_vocabulary ? 0 : recipe_find_vocabulary(flags, *dataset, &vocabulary);
    status = status ? status : recipe_save_vocabulary(flags, vocabulary);
    if (status == 0) {
        *dataset =
            stk_ds_tokenize(*dataset, "text", vocabulary ? vocabulary : flags->known_vocabulary,
                            STK_OPTS(stk_tokenize_opts, .max_length = flags->max_length));
        *dataset = flags->max_length && !flags->bucket
                       ? stk_ds_pad_to(*dataset, "tokens", flags->max_length, NULL)
                       : stk_ds_pad_to_longest(*dataset, "tokens", NULL);
    }
    stk_vocab_free(vocabulary);
    return status;
}

static stk_dataset *transform_plain(const data_flags *flags, stk_dataset *dataset)
{
    const stk_field *image = stk_ds_field(dataset, "image");
    const stk_field *data = stk_ds_field(dataset, "data");
    if (image && image->content == STK_CONTENT_ENCODED_IMAGE) {
        const stk_decode_opts opts = recipe_decode_opts(flags);
        return stk_ds_decode_image(dataset, "image", &opts);
    }
    if (stk_ds_field(dataset, "data_indices")) {
        return stk_ds_ragged(dataset, (const char *const[]){"data_values", "data_indices", NULL},
                             "data_offsets", NULL);
    }
    if (data && data->ndim == 1 && data->shape[0] == STK_DIM_ANY) {
        return stk_ds_pad_to_longest(dataset, "data", NULL);
    }
    return stk_ds_field(dataset, "text") ? stk_ds_pad_to_longest(dataset, "text", NULL) : dataset;
}

static void warn_if_unused(bool is_given, bool is_used, const char *what, int recipe)
{
    if (is_given && !is_used) {
        cli_warn("the %s recipe has no use for %s here", recipe_name(recipe), what);
    }
}

static void warn_of_unused(const data_flags *flags, bool is_encoded)
{
    int recipe = flags->recipe;
    bool shapes = recipe <= RECIPE_CROP;
    bool normalises = shapes && flags->dtype != DTYPE_U8;
    warn_if_unused(flags->size || flags->flip || flags->jitter > 0 || flags->erase > 0, shapes,
                   "--size, --flip, --jitter or --erase", recipe);
    warn_if_unused(flags->dtype || flags->layout, shapes, "--dtype or --layout", recipe);
    warn_if_unused(flags->mean.count || flags->deviation.count, normalises, "--mean or --std",
                   recipe);
    warn_if_unused(flags->pad, recipe == RECIPE_CROP, "--pad", recipe);
    warn_if_unused(flags->channel_order, shapes && !is_encoded, "--channel-order", recipe);
    warn_if_unused(flags->exif, is_encoded, "--exif", recipe);
    warn_if_unused(flags->seeks || flags->seek_file, is_encoded, "a seek index", recipe);
    warn_if_unused(flags->dct_scaling, is_encoded && recipe <= RECIPE_EVAL, "--dct-scaling",
                   recipe);
    warn_if_unused(flags->max_length || flags->bucket || flags->vocabulary ||
                       flags->vocabulary_size || flags->save_vocabulary,
                   recipe == RECIPE_TEXT, "--max-length, --bucket or a vocabulary", recipe);
}

int recipe_choose(const data_flags *flags, const stk_dataset *source)
{
    const stk_field *image = stk_ds_field(source, "image");
    if (flags->recipe) {
        return flags->recipe;
    }
    if (image) {
        return image->content == STK_CONTENT_ENCODED_IMAGE ? RECIPE_TRAIN : RECIPE_CROP;
    }
    return stk_ds_field(source, "text") ? RECIPE_TEXT : RECIPE_PLAIN;
}

data_flags recipe_fixed_form(const data_flags *flags)
{
    data_flags fixed = *flags;
    fixed.recipe = flags->recipe == RECIPE_TRAIN ? RECIPE_EVAL : flags->recipe;
    fixed.centres = true;
    fixed.flip = false;
    fixed.jitter = fixed.erase = fixed.mixup = fixed.cutmix = 0;
    fixed.no_shuffle = true;
    fixed.shuffle_window = 0;
    fixed.balance = fixed.bucket = false;
    fixed.tail = STK_TAIL_KEEP;
    fixed.on_bad = flags->on_bad == STK_BAD_FAIL ? STK_BAD_FAIL : STK_BAD_SKIP;
    return fixed;
}

int recipe_transform(data_flags *flags, stk_dataset **dataset)
{
    const stk_field *image = stk_ds_field(*dataset, "image");
    bool is_encoded = image && image->content == STK_CONTENT_ENCODED_IMAGE;
    bool has_text = stk_ds_field(*dataset, "text") != NULL;
    flags->recipe = recipe_choose(flags, *dataset);
    warn_of_unused(flags, is_encoded);
    int status = 0;
    if (flags->recipe == RECIPE_PLAIN) {
        *dataset = transform_plain(flags, *dataset);
    } else if (flags->recipe == RECIPE_TEXT ? !has_text : !image) {
        return cli_fail_usage("the %s recipe needs %s, and this source has none",
                              recipe_name(flags->recipe),
                              flags->recipe == RECIPE_TEXT ? "text" : "images");
    } else {
        status = flags->recipe == RECIPE_TEXT ? transform_text(flags, dataset)
                                              : recipe_transform_images(flags, dataset);
    }
    if (flags->recipe == RECIPE_PLAIN || flags->recipe == RECIPE_TEXT) {
        *dataset = recipe_cache(flags, *dataset);
    }
    return status ? status : recipe_check(*dataset);
}

static stk_dataset *reorder(const data_flags *flags, stk_dataset *dataset)
{
    if (flags->balance) {
        return stk_ds_sample_balanced(dataset, 0, NULL);
    }
    if (flags->no_shuffle) {
        return dataset;
    }
    if (flags->shuffle_window || !stk_ds_is_indexed(dataset)) {
        return stk_ds_shuffle_window(
            dataset, flags->shuffle_window ? flags->shuffle_window : STREAM_WINDOW, NULL);
    }
    return stk_ds_shuffle(dataset, NULL);
}

int recipe_batch(const data_flags *flags, stk_dataset **dataset)
{
    int32_t tail = flags->tail ? flags->tail : flags->shard.count ? STK_TAIL_PAD : STK_TAIL_KEEP;
    stk_dataset *samples = reorder(flags, stk_ds_on_bad_sample(*dataset, flags->on_bad, NULL));
    if (flags->shard.count) {
        samples = stk_ds_shard(samples, flags->shard.index, flags->shard.count, tail, NULL);
    }
    const char *bucket_by = flags->bucket && flags->recipe == RECIPE_TEXT ? "tokens" : NULL;
    *dataset =
        stk_ds_batch(samples, flags->batch, tail, STK_OPTS(stk_batch_opts, .bucket_by = bucket_by));
    const char *mixed = stk_ds_field(*dataset, "image") ? "image" : "data";
    if (flags->mixup > 0) {
        *dataset = stk_ds_mixup(*dataset, mixed, flags->mixup,
                                STK_OPTS(stk_mixup_opts, .other_alpha = flags->cutmix));
    } else if (flags->cutmix > 0) {
        *dataset = stk_ds_cutmix(*dataset, mixed, flags->cutmix, NULL);
    }
    return recipe_check(*dataset);
}
