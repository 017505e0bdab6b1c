#include "bench/programs/common/data_flags.h"

#include <math.h>
#include <string.h>

#include "bench/programs/common/outputs.h"
#include "bench/programs/common/pipeline_file.h"
#include "bench/programs/common/plugins.h"
#include "bench/programs/common/seeking.h"
#include "bench/programs/common/terminal.h"

#define AT(member) offsetof(data_flags, member)
#define ALL 0
#define SHAPES COMMAND_TRANSFORMS
#define LOOPS COMMAND_ITERATES

/* clang-format off */
const cli_flag data_flag_table[] = {
    {NULL, NULL, FLAG_HEADING, 0, "Your own pipeline", COMMAND_TAKES_FILE | COMMAND_PACKS},
    {"--pipeline", "FILE", FLAG_TEXT, AT(pipeline), "in place of SOURCE and the flags that describe data", COMMAND_TAKES_FILE | COMMAND_PACKS},
    {"--plugin", "LIBRARY.so", FLAG_TEXTS, AT(plugins), "load your stages, sources and training step; repeatable", COMMAND_TAKES_FILE | COMMAND_PACKS},

    {NULL, NULL, FLAG_HEADING, 0, "Reading", ALL},
    {"--format", "NAME", FLAG_TEXT, AT(files.format), "the source's format (default: told from its content)", ALL},
    {"--field", "NAME=KEY[:TYPE]", FLAG_TEXTS, AT(fields), "deliver this member, feature or column; repeatable", ALL},
    {"--encoding", "NAME", FLAG_TEXT, AT(files.encoding), "of texts and tables, such as cp1252 (with --field: UTF-8)", ALL},
    {"--labels", "FILE", FLAG_TEXT, AT(files.labels), "labels of an array file (default: found by name)", ALL},
    {"--label-column", "NAME|N", FLAG_TEXT, AT(files.label_column), "labels of a table, N from 0, or none", ALL},
    {"--word-columns", "LIST", FLAG_TEXT, AT(files.word_columns), "a table's categories, or none; numbers may then be missing", ALL},
    {"--label-dtype", "i64|f32", FLAG_CHOICE, AT(label_dtype), "classes, or regression targets (default: by their values)", ALL},
    {"--minus-one", "class|unlabelled", FLAG_CHOICE, AT(minus_one), "what the label -1 means (default: by the other labels)", ALL},
    {"--labels-from-one", NULL, FLAG_SWITCH, AT(labels_from_one), "the labels count from 1; lower them by one", ALL},
    {"--labels-as-places", NULL, FLAG_SWITCH, AT(labels_as_places), "the labels are places in the class map, not its names", ALL},
    {"--zero-based", NULL, FLAG_SWITCH, AT(zero_based), "LIBSVM indices count from 0, though none is 0", ALL},
    {"--root", "DIR", FLAG_TEXT, AT(files.root), "base of names in a list or COCO file (default: its folder)", ALL},
    {"--masks", "DIR", FLAG_TEXT, AT(files.masks), "each image's mask is the file of the same stem here", ALL},
    {"--data-key", "NAME", FLAG_TEXT, AT(files.data_key), "the feature, tar member or column with the sample", ALL},
    {"--label-key", "NAME", FLAG_TEXT, AT(files.label_key), "the feature or tar member with the label", ALL},
    {"--class-level", "LEVEL", FLAG_TEXT, AT(files.class_level), "an image's class folder: top, path, archive, none or N up", ALL},
    {"--datum-layout", "chw|hwc", FLAG_TEXT, AT(files.datum_layout), "the axes of an LMDB's raw pixels (default chw)", ALL},
    {"--token-dtype", "u16|u32", FLAG_CHOICE, AT(token_dtype), "the ids of token files that have no header", ALL},
    {"--shuffle-shards", NULL, FLAG_SWITCH, AT(shuffle_shards), "shuffle compressed shards, and split them among ranks", ALL},
    {"--shuffle-groups", "N", FLAG_POSITIVE, AT(files.shuffle_groups), "Parquet row groups that a shuffle mixes at a time", ALL},
    {"--classes", "FILE", FLAG_TEXT, AT(classes), "number the classes by this saved class map", ALL},
    {"--save-classes", "FILE", FLAG_TEXT, AT(save_classes), "save the class map", ALL},
    {"--strict", NULL, FLAG_SWITCH, AT(is_strict), "make warnings errors", ALL},
    {"--index-cache", "DIR", FLAG_TEXT, AT(files.index_cache), "keep the indexes of shards, JSON Lines and Parquet here", ALL},
    {"--disk-cache", "DIR", FLAG_TEXT, AT(files.disk_cache), "keep what is read from S3 and HTTP here", ALL},
    {"--disk-cache-size", "SIZE", FLAG_SIZE, AT(files.disk_cache_size), "its size (default: as before, or 10G)", ALL},
    {"--max-record-size", "SIZE", FLAG_SIZE, AT(files.max_record_bytes), "refuse larger records (default 1G)", ALL},
    {"--max-line-size", "SIZE", FLAG_SIZE, AT(files.max_line_bytes), "refuse longer lines (default 64M)", ALL},
    {"--max-pixels", "N", FLAG_SIZE, AT(decode.max_pixels), "refuse larger images (default 256M)", ALL},
    {"--max-scans", "N", FLAG_POSITIVE, AT(decode.max_scans), "refuse JPEGs with more scans (default 100)", ALL},

    {NULL, NULL, FLAG_HEADING, 0, "Recipe", SHAPES | COMMAND_PACKS},
    {"--recipe", RECIPE_CHOICES, FLAG_CHOICE, AT(recipe), "default: train for encoded images, crop for raw pixels,\n"
        "                              text for text, tokens for token files, else plain", SHAPES},
    {"--size", "N", FLAG_POSITIVE, AT(size), "output side (default 224; for segment 480, for detect 640,\n"
        "                              and for crop the image's own)", SHAPES},
    {"--filter", "bilinear|bicubic|nearest", FLAG_CHOICE, AT(filter), "of the resize (default bilinear; bicubic for deit, dino)", SHAPES},
    {"--crop-pct", "X", FLAG_REAL, AT(crop_share), "the share of a side that eval keeps (default 0.875)", SHAPES},
    {"--pad", "N", FLAG_NATURAL, AT(pad), "zeros around the image, for crop (default 0)", SHAPES},
    {"--dtype", "f32|f16|bf16|u8", FLAG_CHOICE, AT(dtype), "default f32; u8 is not normalised", SHAPES},
    {"--layout", "chw|hwc", FLAG_CHOICE, AT(layout), "default chw", SHAPES},
    {"--mean", "R,G,B", FLAG_NUMBERS, AT(mean), "0-255 scale (default: ImageNet's for 3 channels, else 0)", SHAPES},
    {"--std", "R,G,B", FLAG_NUMBERS, AT(deviation), "(default: ImageNet's for 3 channels, else 255)", SHAPES},
    {"--channel-order", "rgb|bgr", FLAG_CHOICE, AT(channel_order), "of raw pixels (default: bgr in a Caffe LMDB, else rgb)", SHAPES | COMMAND_PACKS},
    {"--flip", NULL, FLAG_SWITCH, AT(flip), "mirror half of the images (default, but for eval and crop)", SHAPES},
    {"--no-flip", NULL, FLAG_SWITCH, AT(no_flip), "mirror none", SHAPES},
    {"--exif", NULL, FLAG_SWITCH, AT(exif), "apply EXIF orientation", ALL},
    {"--channels", "1|3", FLAG_POSITIVE, AT(channels), "decode to grey, or to RGB (default 3)", COMMAND_TAKES_FILE},
    {"--depth", "8|16", FLAG_POSITIVE, AT(depth), "decode to u8, or to u16 (default 8)", COMMAND_TAKES_FILE},
    {"--basic-formats", NULL, FLAG_SWITCH, AT(basic_formats), "TIFF, PGM and PPM are bad samples, as in 1.0", ALL},
    {"--dct-scaling", NULL, FLAG_SWITCH, AT(dct_scaling), "decode large JPEGs scaled down: faster, changes pixels", SHAPES},
    {"--randaugment", "N,M", FLAG_NUMBERS, AT(rand_augment), "torchvision's RandAugment: N changes of strength M of 30", SHAPES},
    {"--trivial-augment", NULL, FLAG_SWITCH, AT(trivial_augment), "torchvision's TrivialAugmentWide", SHAPES},
    {"--jitter", "X", FLAG_REAL, AT(jitter), "vary brightness, contrast and saturation by up to X", SHAPES},
    {"--erase", "P", FLAG_REAL, AT(erase), "erase a random rectangle with probability P", SHAPES},
    {"--mixup", "ALPHA", FLAG_REAL, AT(mixup), "blend pairs of rows", SHAPES},
    {"--cutmix", "ALPHA", FLAG_REAL, AT(cutmix), "swap a rectangle between pairs of rows", SHAPES},
    {"--max-length", "N", FLAG_POSITIVE, AT(max_length), "cut and pad text to N tokens (default: the longest); for\n"
        "                              the tokens recipe, a row (default 1024)", SHAPES},
    {"--bucket", NULL, FLAG_SWITCH, AT(bucket), "batch texts of like length, padded to the longest", SHAPES},
    {"--vocab", "FILE", FLAG_TEXT, AT(vocabulary), "a saved vocabulary (default: built from the source)", SHAPES},
    {"--vocab-size", "N", FLAG_POSITIVE, AT(vocabulary_size), "entries in a built vocabulary (default 30000); the ids of\n"
        "                              token files must be below it", COMMAND_TAKES_FILE},
    {"--save-vocab", "FILE", FLAG_TEXT, AT(save_vocabulary), "save the vocabulary", SHAPES},
    {"--tokenizer", "FILE", FLAG_TEXT, AT(tokenizer), "a tokenizer.json with byte-level BPE", ALL},
    {"--plain-specials", NULL, FLAG_SWITCH, AT(plain_specials), "special tokens' strings in a text are plain text", ALL},
    {"--end-token", "ID", FLAG_NATURAL, AT(end_token), "the id that ends a document (default: the tokenizer's)", ALL},
    {"--pack", "concat|fit", FLAG_CHOICE, AT(pack), "join documents and cut them (default), or keep them whole", SHAPES},
    {"--document-fields", "A,B", FLAG_TEXT, AT(document_fields), "add segments, positions, cu_seqlens, loss_mask or labels", SHAPES},

    {NULL, NULL, FLAG_HEADING, 0, "Order", SHAPES | COMMAND_PACKS},
    {"--batch", "N", FLAG_POSITIVE, AT(batch), "samples a batch, on each rank (default 64)", SHAPES},
    {"--seed", "N", FLAG_SEED, AT(seed), "decides the order and all draws (default 0)", SHAPES | COMMAND_PACKS},
    {"--no-shuffle", NULL, FLAG_SWITCH, AT(no_shuffle), "keep the source's order", SHAPES},
    {"--shuffle-window", "N", FLAG_POSITIVE, AT(shuffle_window), "shuffle within windows (default for a stream: 1024)", SHAPES},
    {"--balance", NULL, FLAG_SWITCH, AT(balance), "draw every class equally often", SHAPES},
    {"--shard", "I/N", FLAG_SHARD, AT(shard), "this rank's part, I from 0", SHAPES},
    {"--tail", "keep|drop|pad", FLAG_CHOICE, AT(tail), "the last batch (default keep; pad with --shard)", SHAPES},
    {"--on-bad", "fail|skip|replace", FLAG_CHOICE, AT(on_bad), "what a bad sample does (default fail)", SHAPES | COMMAND_PACKS},

    {NULL, NULL, FLAG_HEADING, 0, "Stopping (at the first limit) and resuming", LOOPS},
    {"--epochs", "N", FLAG_NATURAL, AT(epochs), "counted from the very start, also after a resume", LOOPS},
    {"--steps", "N", FLAG_NATURAL, AT(steps), "batches in this run", LOOPS},
    {"--seconds", "S", FLAG_REAL, AT(seconds), "of wall time (with no limit: one epoch; pipebench run: 5)", LOOPS},
    {"--save-state", "FILE", FLAG_TEXT, AT(save_state), "save the position after the last batch", LOOPS},
    {"--load-state", "FILE", FLAG_TEXT, AT(load_state), "start from a saved position", LOOPS},

    {NULL, NULL, FLAG_HEADING, 0, "Machine (never changes the data)", ALL},
    {"--threads", "N|auto", FLAG_POSITIVE, AT(threads), "workers (default auto)", ALL},
    {"--prefetch", "N|auto|none", FLAG_POSITIVE, AT(prefetch), "batches kept ready (default auto)", ALL},
    {"--memory", "SIZE", FLAG_SIZE, AT(memory), "ceiling for buffers, such as 512M", ALL},
    {"--cache", "SIZE", FLAG_SIZE, AT(cache), "keep decoded samples in this much memory, such as 8G", SHAPES},
    {"--seek-index", NULL, FLAG_SWITCH, AT(seeks), "from the second epoch on, decode only a JPEG crop's blocks", ALL},
    {"--seek-file", "FILE", FLAG_TEXT, AT(seek_file), "the same, and keep the index in FILE for later runs", ALL},
    {"--device", "cpu|cuda[:N]|auto", FLAG_TEXT, AT(device), "where batches go (default auto)", ALL},
    {0},
};
/* clang-format on */

data_flags data_flags_default(void)
{
    return (data_flags){
        .files = {.struct_size = sizeof(stk_files_opts)},
        .decode = {.struct_size = sizeof(stk_decode_opts)},
        .crop_share = -1,
        .end_token = -1,
        .batch = 64,
        .on_bad = STK_BAD_FAIL,
        .epochs = -1,
        .steps = -1,
        .seconds = -1,
        .device = "auto",
    };
}

static int check_format(const char *format)
{
    char known[256] = "";
    for (int32_t index = 0; stk_format_name(index); index++) {
        if (strcmp(format, stk_format_name(index)) == 0) {
            return 0;
        }
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", index > 0 ? "|" : "",
                 stk_format_name(index));
    }
    return cli_fail_usage("--format needs %s, not '%s'", known, format);
}

static int claim_outputs(const data_flags *flags)
{
    int status = outputs_claim("--save-state", flags->save_state, &output_state);
    status =
        status ? status : outputs_claim("--save-classes", flags->save_classes, &output_classes);
    status =
        status ? status : outputs_claim("--save-vocab", flags->save_vocabulary, &output_vocabulary);
    return status ? status : outputs_claim("--seek-file", flags->seek_file, &output_loaded);
}

/* The source's files are checked once it is open. */
static int check_inputs(const data_flags *flags)
{
    int status = outputs_check_input(flags->classes, NULL);
    status = status ? status : outputs_check_input(flags->vocabulary, NULL);
    status = status ? status : outputs_check_input(flags->tokenizer, NULL);
    return status ? status : outputs_check_input(flags->load_state, "--save-state");
}

/* A pipeline file leaves these to the run. */
static bool is_of_run(const char *name)
{
    return strcmp(name, "--seed") == 0 || strcmp(name, "--shard") == 0 ||
           strcmp(name, "--strict") == 0 || strncmp(name, "--save-", strlen("--save-")) == 0;
}

const cli_flag *data_flags_under(const char *heading)
{
    const cli_flag *flag = data_flag_table;
    while (flag->name || strcmp(flag->help, heading) != 0) {
        flag++;
    }
    return flag + 1;
}

const char *data_flags_given(const char *heading)
{
    const cli_flag *flag = data_flags_under(heading);
    while (flag->name && (is_of_run(flag->name) || !cli_was_given(flag->name))) {
        flag++;
    }
    return flag->name;
}

static int load_pipeline(data_flags *flags)
{
    const char *rival = flags->path_count > 0 ? "a SOURCE" : data_flags_given("Reading");
    rival = rival ? rival : data_flags_given("Recipe");
    rival = rival ? rival : data_flags_given("Order");
    rival = rival || !flags->cache ? rival : "--cache";
    return rival ? cli_fail_usage("--pipeline describes the data, so leave out %s", rival)
                 : pipeline_load(flags, flags->pipeline, false);
}

static int check_image_flags(const data_flags *flags)
{
    const cli_numbers *policy = &flags->rand_augment;
    if (policy->count && (policy->count != 2 || policy->values[0] != floorf(policy->values[0]))) {
        return cli_fail_usage("--randaugment needs N,M: a count and a magnitude, such as 2,9");
    }
    if (policy->count && flags->trivial_augment) {
        return cli_fail_usage("--randaugment and --trivial-augment are rival policies; give one");
    }
    if (flags->crop_share > 1 || flags->crop_share == 0) {
        return cli_fail_usage("--crop-pct needs a share above 0 and up to 1, such as 0.875");
    }
    if (flags->recipe == RECIPE_DINO && (flags->mixup > 0 || flags->cutmix > 0)) {
        return cli_fail_usage("the dino recipe gives views, which --mixup and --cutmix cannot mix");
    }
    return 0;
}

static int check_token_flags(const data_flags *flags)
{
    if (flags->tokenizer &&
        (flags->vocabulary || flags->save_vocabulary || flags->vocabulary_size)) {
        return cli_fail_usage("--tokenizer has its own vocabulary, so leave out the --vocab flags");
    }
    if (flags->tokenizer && flags->bucket && flags->max_length) {
        return cli_fail_usage("with --tokenizer, give either --bucket or --max-length");
    }
    return flags->end_token > INT32_MAX ? cli_fail_usage("--end-token is too large for an id") : 0;
}

int data_flags_check(data_flags *flags)
{
    if (flags->is_strict) {
        cli_be_strict();
    }
    if (flags->flip && flags->no_flip) {
        return cli_fail_usage("--flip and --no-flip contradict each other");
    }
    if (flags->no_shuffle && (flags->shuffle_window || flags->balance)) {
        return cli_fail_usage("--no-shuffle contradicts --shuffle-window and --balance");
    }
    if (flags->vocabulary && flags->vocabulary_size) {
        return cli_fail_usage("--vocab-size is for a vocabulary that is built, not with --vocab");
    }
    int status = flags->files.format ? check_format(flags->files.format) : 0;
    status = status ? status : check_image_flags(flags);
    status = status ? status : check_token_flags(flags);
    status = status ? status : claim_outputs(flags);
    status = status ? status : check_inputs(flags);
    status = status || !flags->pipeline ? status : load_pipeline(flags);
    for (int index = 0; status == 0 && index < flags->plugins.count; index++) {
        status = outputs_check_input(flags->plugins.items[index], NULL);
        status = status ? status : plugins_load(flags->plugins.items[index]);
    }
    return status ? status : seeking_open(flags);
}
