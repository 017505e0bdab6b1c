#include "bench/programs/common/recipe.h"

#include <string.h>
#include <sys/stat.h>

#include "bench/programs/common/descriptions.h"
#include "bench/programs/common/outputs.h"
#include "bench/programs/common/pipeline_file.h"
#include "bench/programs/common/terminal.h"

const char *recipe_name(int recipe)
{
    return recipe_descriptions[recipe].name;
}

int32_t recipe_tail(const data_flags *flags)
{
    return flags->tail ? flags->tail : flags->shard.count ? STK_TAIL_PAD : STK_TAIL_KEEP;
}

const char *recipe_tail_name(const data_flags *flags)
{
    int32_t tail = recipe_tail(flags);
    return tail == STK_TAIL_KEEP ? "keep" : tail == STK_TAIL_DROP ? "drop" : "pad";
}

bool recipe_tokenizes(const data_flags *flags)
{
    return (flags->recipe == RECIPE_TEXT && !flags->tokenizer) ||
           pipeline_has(flags->file, "tokenize");
}

bool recipe_has_named_fields(const data_flags *flags)
{
    const stk_files_opts *like = flags->file ? NULL : flags->files.like;
    return flags->fields.count > 0 || (like && like->fields);
}

int recipe_fail(stk_error *error)
{
    int status = cli_fail("%s", error->message);
    stk_error_free(error);
    return status;
}

static int save_classes(const data_flags *flags, const stk_dataset *source)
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

/* Some options apply only to token files, and the format shows only once the files are open. */
static int reopen_as_tokens(const data_flags *flags, stk_files_opts *opts, stk_dataset **source)
{
    bool is_tokens = recipe_reads_tokens(*source);
    bool is_array = flags->recipe == RECIPE_TOKENS && !opts->format &&
                    strcmp(stk_ds_format(*source), "npy") == 0;
    const stk_tokenizer *tokenizer = NULL;
    int status = is_tokens || is_array ? recipe_tokenizer(flags, &tokenizer) : 0;
    opts->vocab_size =
        (int32_t)(tokenizer ? stk_tokenizer_size(tokenizer) : flags->vocabulary_size);
    if (status == 0 && (is_array || (is_tokens && opts->vocab_size))) {
        opts->format = "tokens";
        stk_ds_release(*source);
        *source = stk_from_files(flags->paths, flags->path_count, opts);
    }
    return status;
}

static int open_paths(const data_flags *flags, stk_dataset **source)
{
    stk_classes *classes = NULL;
    stk_error *error;
    if (flags->classes && stk_classes_load(flags->classes, &classes, &error) != STK_OK) {
        return recipe_fail(error);
    }
    stk_files_opts opts = flags->files;
    opts.classes = classes ? classes : opts.classes;
    opts.fields = flags->fields.items;
    opts.zero_based = flags->zero_based;
    opts.exif = flags->exif;
    opts.shuffle_shards = flags->shuffle_shards;
    opts.minus_one = flags->minus_one;
    opts.labels_from_one = flags->labels_from_one;
    opts.labels_as_places = flags->labels_as_places;
    opts.strict = flags->is_strict;
    if (flags->label_dtype) {
        opts.label_dtype = flags->label_dtype == LABELS_CLASSES ? STK_I64 : STK_F32;
    }
    if (flags->token_dtype) {
        opts.token_dtype = flags->token_dtype == TOKENS_U16 ? STK_U16 : STK_U32;
    }
    *source = stk_from_files(flags->paths, flags->path_count, &opts);
    int status = reopen_as_tokens(flags, &opts, source);
    stk_classes_free(classes);
    if (status == 0 && stk_ds_error(*source)) {
        status = cli_fail("%s", stk_ds_error(*source)->message);
        const char *extension = strrchr(flags->paths[0], '.');
        if (extension && strcmp(extension, ".json") == 0 && !flags->file &&
            stk_ds_error(*source)->status == STK_E_UNSUPPORTED) {
            cli_hint("If that is a pipeline file, give it with --pipeline.");
        }
    }
    return status ? status : recipe_check(flags, *source);
}

int recipe_open_source(const data_flags *flags, stk_dataset **source)
{
    int status = flags->file && !flags->replaces_source ? pipeline_open_source(flags, source)
                                                        : open_paths(flags, source);
    return status ? status : outputs_check_source(*source);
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

int recipe_check(const data_flags *flags, const stk_dataset *dataset)
{
    const stk_error *error = stk_ds_error(dataset);
    if (error) {
        return (flags->file || error->status == STK_E_NOMEM ? cli_fail
                                                            : cli_fail_usage)("%s", error->message);
    }
    const char *warning;
    for (int64_t index = 0; (warning = stk_ds_warning(dataset, index)); index++) {
        cli_warn("%s", warning);
    }
    return cli_check_warnings();
}

int recipe_find_vocabulary(const data_flags *flags, stk_dataset *source, stk_vocab **vocabulary)
{
    stk_error *error;
    stk_status status;
    if (flags->file) {
        return pipeline_vocabulary(flags->file, vocabulary);
    }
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

int recipe_save_maps(const data_flags *flags, const stk_dataset *source,
                     const stk_vocab *vocabulary)
{
    int status = save_classes(flags, source);
    stk_error *error;
    if (status == 0 && vocabulary && flags->save_vocabulary &&
        stk_vocab_save(vocabulary, flags->save_vocabulary, &error) != STK_OK) {
        return recipe_fail(error);
    }
    return status;
}

int recipe_choose(const data_flags *flags, const stk_dataset *source)
{
    const stk_field *image = stk_ds_field(source, "image");
    if (flags->file || flags->recipe) {
        return flags->file ? RECIPE_PIPELINE : flags->recipe;
    }
    if (flags->pack || recipe_reads_tokens(source)) {
        return RECIPE_TOKENS;
    }
    if (image) {
        return image->content == STK_CONTENT_ENCODED_IMAGE ? RECIPE_TRAIN : RECIPE_CROP;
    }
    return stk_ds_field(source, "text") ? RECIPE_TEXT : RECIPE_PLAIN;
}

int recipe_fix(data_flags *flags)
{
    const recipe_description *recipe = &recipe_descriptions[flags->recipe];
    if (recipe->scored_as) {
        flags->recipe = recipe->scored_as;
        flags->size = flags->size ? flags->size : recipe->side;
        flags->filter = flags->filter ? flags->filter : recipe->filter;
    }
    flags->centres = true;
    flags->flip = flags->trivial_augment = false;
    flags->rand_augment.count = 0;
    flags->jitter = flags->erase = flags->mixup = flags->cutmix = 0;
    flags->no_shuffle = true;
    flags->shuffle_window = 0;
    flags->balance = flags->bucket = false;
    flags->tail = STK_TAIL_KEEP;
    flags->on_bad = flags->on_bad == STK_BAD_FAIL ? STK_BAD_FAIL : STK_BAD_SKIP;
    return flags->file ? pipeline_fix(flags) : 0;
}

static int add_described(const data_flags *flags, const char *description, stk_dataset **dataset)
{
    json_t *values = recipe_values(flags, *dataset);
    int status = stages_add(flags, description, values, dataset);
    json_decref(values);
    return status;
}

int recipe_decode(const data_flags *flags, stk_dataset **dataset)
{
    return add_described(flags, decoding_description, dataset);
}

static int add_recipe(const data_flags *flags, stk_dataset **dataset)
{
    const recipe_description *recipe = &recipe_descriptions[flags->recipe];
    bool is_for_images = recipe->field && strcmp(recipe->field, "image") == 0;
    if (recipe->field && !stk_ds_field(*dataset, recipe->field)) {
        return cli_fail_usage("the %s recipe needs %s, and this source has none", recipe->name,
                              is_for_images ? "images" : recipe->field);
    }
    json_t *values = recipe_values(flags, *dataset);
    recipe_warn_of_unused(flags, values);
    int status = is_for_images ? recipe_image_values(flags, *dataset, values) : 0;
    status = flags->recipe == RECIPE_TOKENS ? recipe_token_values(flags, *dataset, values) : status;
    status = status ? status : stages_add(flags, recipe->stages, values, dataset);
    status = status ? status : recipe_collate_rest(flags, values, dataset);
    json_decref(values);
    return status;
}

int recipe_transform(data_flags *flags, stk_dataset **dataset, stk_vocab **vocabulary)
{
    flags->recipe = recipe_choose(flags, *dataset);
    int status = 0;
    data_flags settled = *flags;
    settled.is_packed = false;
    flags->is_packed = flags->recipe == RECIPE_TOKENS && recipe_packs(flags, *dataset);
    settled.filter = flags->filter ? flags->filter : recipe_descriptions[flags->recipe].filter;
    if (recipe_tokenizes(flags) && !flags->known_vocabulary &&
        (flags->file || stk_ds_field(*dataset, "text"))) {
        status = recipe_find_vocabulary(flags, *dataset, vocabulary);
        settled.known_vocabulary = *vocabulary;
    }
    return status ? status : (flags->file ? pipeline_transform : add_recipe)(&settled, dataset);
}

int recipe_batch(const data_flags *flags, stk_dataset **dataset)
{
    return flags->file ? pipeline_batch(flags, dataset)
                       : add_described(flags, order_description, dataset);
}
