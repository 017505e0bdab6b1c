#include "tests/combinations/templates.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/combinations/sample.h"

#define STAGE(name, parameters) "{'stage':'" name "'" parameters "}"
#define ON_PIXELS(name, parameters) STAGE(name, ",'field':'$pixels'" parameters)
#define SIZE ",'height':<6..14>,'width':<6..14>"
#define FILTER ",'filter':'<bilinear|bicubic|nearest>'"
#define PLACE "'<start|center|random>'"
#define SIZE_FIELD "<||,'size_field':'$new'>"
#define DECODING ",'field':'$encoded'<|||,'channels':1|||,'depth':16><|,'seek_index':true>"
#define ON_VIEW(name, parameters) STAGE(name, ",'field':'$new'" parameters)

/* Those that turn stored records into something that more stages can work on. */
const char *const opening_templates[] = {
    STAGE("decode_image", DECODING),
    STAGE("decode_image", DECODING ",'partial':true"),
    STAGE("decode_random_crop", DECODING SIZE FILTER "<|,'cache_bytes':<9000|999999>>"),
    STAGE("tokenize", ",'field':'$text','vocab':['\\u003cpad\\u003e','\\u003cunk\\u003e','a','ab','"
                      "the','so'],'max_length':<0|4>"),
    STAGE("bpe", ",'field':'$text','tokenizer':'tokenizer.json'<|,'output':'$new'>"),
    STAGE("as_boxes", ",'field':'$boxes','format':'<xyxy|xywh|cxcywh>'"),
    STAGE("as_keypoints", ",'field':'$points','values':2"),
    NULL,
};

const char *const packing_templates[] = {
    STAGE("token_rows", ",'length':<4..12>"),
    STAGE("pack", ",'field':'$ids','length':<3..16>,'method':'<concat|fit>','window':<1..5>,"
                  "'end_token':<-2|7>,'pad_token':<0|3>"),
    NULL,
};

static const char *const paint_templates[] = {
    ON_PIXELS("random_flip", ",'direction':'<horizontal|vertical>'"),
    ON_PIXELS("color_jitter", ",'brightness':0.4,'contrast':0.3,'saturation':0.2,'hue':0.1"),
    ON_PIXELS("invert", ""),
    ON_PIXELS("random_erase", ",'fill':'<zeros|noise>'"),
    ON_PIXELS("adjust_brightness", ",'factor':[0.5,1.5]"),
    ON_PIXELS("adjust_contrast", ",'factor':<1.4|[0.5,1.5]>"),
    ON_PIXELS("adjust_saturation", ",'factor':<0.3|[0.5,1.5]>"),
    ON_PIXELS("adjust_sharpness", ",'factor':<2|[0,2]>"),
    ON_PIXELS("grayscale", ""),
    ON_PIXELS("solarize", ",'threshold':<128|[50,200]>"),
    ON_PIXELS("solarize_add", ",'amount':<30|[0,90]>"),
    ON_PIXELS("posterize", ",'bits':<3|[2,7]>"),
    ON_PIXELS("equalize", ""),
    ON_PIXELS("autocontrast", ""),
    ON_PIXELS("gaussian_blur", ",'kernel_size':<3|5>"),
    ON_PIXELS("affine", ",'degrees':[-30,30],'scale':<1|[0.7,1.3]>" FILTER),
    ON_PIXELS("rand_augment", ""),
    ON_PIXELS("timm_rand_augment", ""),
    ON_PIXELS("trivial_augment", ""),
    NULL,
};

const char *const pixel_templates[] = {
    "$paint",
    "$paint",
    "$paint",
    "$paint,$paint",
    "$paint,$paint",
    "$paint,$paint,$paint",
    "$paint," STAGE("with_probability", ",'probability':0.5,'count':1"),
    "$paint,$paint," STAGE("with_probability", ",'probability':0.6,'count':2"),
    "$paint,$paint," STAGE("one_of", ",'count':2"),
    ON_PIXELS("as_image", ",'layout':'<hwc|chw>','bgr':<true|false>"),
    ON_PIXELS("resize", SIZE FILTER "<|,'also':['$other']>"),
    ON_PIXELS("resize_shorter", ",'side':<8..20>,'max_longer':<0|22>" FILTER),
    ON_PIXELS("resize_longer", ",'side':<10..24>" FILTER),
    ON_PIXELS("random_resize_shorter", ",'min_side':8,'max_side':24,'step':<1|4>" FILTER),
    ON_PIXELS("random_scale", ",'min_scale':0.6,'max_scale':1.4<|" SIZE ">" FILTER),
    ON_PIXELS("random_resized_crop", SIZE FILTER "<|,'also':['$other']>"),
    ON_PIXELS("center_crop", SIZE ",'padding':<0|3>"),
    ON_PIXELS("random_crop", SIZE ",'padding':<0|3>,'fill':<0|9><|,'also':['$other']>"),
    ON_PIXELS("pad_if_needed", SIZE ",'multiple':<1|8>,'pad_at':" PLACE SIZE_FIELD),
    ON_PIXELS("crop_or_pad", SIZE ",'crop_at':" PLACE ",'pad_at':" PLACE SIZE_FIELD),
    ON_PIXELS("letterbox", SIZE FILTER ",'pad_at':" PLACE SIZE_FIELD),
    ON_PIXELS("normalize", ",'dtype':'<f32|f16|u8>','layout':'<chw|hwc>'"),
    ON_PIXELS("normalize", ",'mean':[120,110,100],'stddev':[60,55,50]"),
    STAGE("as_mask", ",'field':'$pixels'"),
    ON_PIXELS("view", ",'to':'$new'"),
    ON_PIXELS("view", ",'to':'$new'") "," ON_VIEW("random_resized_crop", SIZE) //
    "<|," ON_VIEW("<random_flip|color_jitter|normalize>", "") ">,"             //
    STAGE("more_views", ",'to':[<'second'|'second','third'>]")                 //
    "<|," STAGE("drop", ",'names':['$pixels']") ">",
    NULL,
};

const char *const field_templates[] = {
    STAGE("select", ",'names':['$any'<|,'$pixels'|,'$ids'|,'$text'>]"),
    STAGE("drop", ",'names':['$any']"),
    STAGE("rename", ",'field':'$any','to':'$new'"),
    STAGE("cast", ",'field':'$numbers','dtype':'<u8|i16|i32|i64|f32|f64>'"),
    STAGE("fill_missing", ",'field':'$dense','values':[$each(<1..9>)]"),
    STAGE("standardize", ",'field':'$dense','mean':[$each(<0..5>.5)],'stddev':[$each(<0..3>)]"),
    STAGE("standardize", ",'field':'data_values','indices':'data_indices','stddev':[1,2,3,0,5,6]"),
    STAGE("one_hot", ",'field':'$class','categories':['1','0','7']<|,'into':'data'>"),
    STAGE("one_hot", ",'field':'words','categories':['red','','blue']<|,'into':'data'>"),
    STAGE("pad_to", ",'field':'$list','length':<2..9>,'value':<0|1>,'length_field':'$new'"),
    STAGE("document_fields", ",'end_token':7,'names':['<labels|loss_mask>'"
                             "<|,'segments'><|,'positions'><|,'cu_seqlens'>]"),
    STAGE("stamp", ",'to':'$new','bad_one_in':<0|0|<4..40>>"),
    STAGE("thin", ",'one_in':<2..6>"),
    STAGE("cache", ",'budget':<2000|20000|999999>"),
    NULL,
};

const char *const order_templates[] = {
    STAGE("shuffle", ",'seed':<0..2>"),
    STAGE("shuffle", ""),
    STAGE("shuffle_window", ",'window':<1..12>,'seed':<0..2>"),
    "<|" STAGE("shuffle", "") ",>" STAGE("repeat_augment",
                                         ",'repeats':<1..3>,'multiple':<1|8|256>"),
    STAGE("random_split", ",'begin':0.<0..3>,'end':<0.7|0.9|1>,'seed':<0..2>"),
    STAGE("sample_weighted", ",'weights':[$all(<0..4>)],'length':<0|<9..50>>,'seed':<0..2>"),
    STAGE("sample_balanced", ",'length':<0|<9..50>>,'seed':<0..2>"),
    STAGE("shard", ",'index':<0..3>,'count':<1..4>,'tail':'<keep|drop|pad>'"),
    STAGE("repeat", ",'epochs':<-1|1|2|3>"),
    STAGE("take", ",'count':<5..40>"),
    STAGE("skip", ",'count':<0..9>"),
    NULL,
};

#define FILES_OF(format, path, parameters)                                                         \
    STAGE("files", ",'format':'" format "','paths':['@/" path "']" parameters)
#define THEN(name, parameters) "," STAGE(name, parameters)
#define SKIPPING THEN("on_bad_sample", ",'policy':'skip'")

const char *const outline_templates[OUTLINES] = {
    /* Each rank reads its own stretch of the files. */
    FILES_OF("jsonl", "{0..2}.jsonl.gz", ",'shuffle_shards':true") //
    "<|" THEN("shuffle_window", ",'window':<2..9>") ">"            //
    THEN("shard", ",'index':<1..3>,'count':<4|7|8>,'tail':'<keep|pad|pad|drop>'") SKIPPING,
    /* The shuffle goes by groups. */
    FILES_OF("parquet", "texts.parquet", ",'fields':['text=image:text'],'shuffle_groups':<3..6>") //
    THEN("shuffle", ""),
    /* Only what the views keep is decoded. */
    FILES_OF("folder", "photos", "<|,'masks':'@/masks'>")                                         //
    THEN("decode_image", ",'partial':<true|false>") THEN("view", ",'field':'image','to':'first'") //
    THEN("random_resized_crop", ",'field':'first','max_area':0.2" SIZE)                           //
    THEN("more_views", ",'to':['second']") THEN("drop", ",'names':['image']") SKIPPING,
    /* A document that stands in for a bad one may span rows. */
    FILES_OF("tokens", "megatron/text.bin", ",'vocab_size':100") THEN("shuffle", "") //
    THEN("on_bad_sample", ",'policy':'replace','max_attempts':64")                   //
    THEN("pack", ",'field':'tokens','length':<2..6>,'method':'<concat|fit>','window':<1..5>,"
                 "'end_token':7"),
};

const char *any_template(const char *const *templates, stki_random *random)
{
    int64_t count = 0;
    while (templates[count]) {
        count++;
    }
    return templates[stki_random_below(random, count)];
}

/* ---- Kinds of fields ---- */

static int64_t dense_count(const stk_field *field)
{
    return field->ndim == 0 ? 1 : field->ndim == 1 ? field->shape[0] : -1;
}

static bool is_of_kind(const stk_field *field, const char *kind)
{
    const int64_t most_columns = 8;
    int32_t content = field->content;
    bool is_file = content == STK_CONTENT_ENCODED_IMAGE || content == STK_CONTENT_ENCODED_MASK;
    bool is_number = !is_file && content != STK_CONTENT_TEXT && field->dtype != STK_F16;
    bool is_pixels = content == STK_CONTENT_IMAGE_HWC || content == STK_CONTENT_IMAGE_CHW ||
                     (content == STK_CONTENT_PLAIN && field->ndim > 1);
    const struct {
        const char *kind;
        bool holds;
    } kinds[] = {
        {"any", true},
        {"encoded", is_file},
        {"text", content == STK_CONTENT_TEXT},
        {"pixels", is_pixels},
        {"other", is_pixels},
        {"boxes", content == STK_CONTENT_PLAIN && strstr(field->name, "boxes")},
        {"points", content == STK_CONTENT_PLAIN && strstr(field->name, "keypoints")},
        {"numbers", is_number},
        {"dense", is_number && dense_count(field) > 0 && dense_count(field) <= most_columns},
        {"class", field->ndim == 0 && (field->dtype == STK_I64 || field->dtype == STK_I32)},
        {"ids", field->ndim == 1 && field->dtype == STK_I32},
        {"list", is_number && field->ndim > 0},
    };
    bool holds = false;
    for (size_t index = 0; index < COUNT(kinds); index++) {
        holds |= kinds[index].holds && is_same(kinds[index].kind, kind);
    }
    /* The batch pads cu_seqlens, so it is left as it is. */
    return holds && !is_same(field->name, "index") && !strstr(field->name, "cu_seqlens");
}

/* ---- Filling in ---- */

typedef struct filler {
    const stk_dataset *dataset;
    stki_random *random;
    json_t *chosen; /* a field for each kind */
    FILE *output;
    bool has_failed;
} filler;

static const char *choose_field(filler *self, const char *kind)
{
    if (!json_object_get(self->chosen, kind)) {
        /* Some are names that stages give a meaning, or that a dropped field may have had. */
        const char *name = any_template(
            NAMES("one", "two", "three", "four", "image", "label", "tokens"), self->random);
        int64_t count = is_same(kind, "new");
        for (int32_t index = 0; index < stk_ds_field_count(self->dataset); index++) {
            const stk_field *field = stk_ds_field_at(self->dataset, index);
            if (is_of_kind(field, kind) && stki_random_below(self->random, ++count) == 0) {
                name = field->name;
            }
        }
        self->has_failed |= count == 0;
        json_object_set_new(self->chosen, kind, json_string(name));
    }
    return string_of(self->chosen, kind);
}

/* The first of `stops` that lies in no further brackets. */
static const char *find_stop(const char *text, const char *stops)
{
    for (int depth = 0; depth > 0 || !strchr(stops, *text); text++) {
        depth += (*text == '<') - (*text == '>');
    }
    return text;
}

static void fill(filler *self, const char *text, const char *end);

/* `text` follows the opening bracket. */
static void fill_choice(filler *self, const char *text)
{
    char *rest;
    int64_t least = strtoll(text, &rest, 10);
    if (strncmp(rest, "..", 2) == 0) {
        int64_t count = strtoll(rest + 2, NULL, 10) - least + 1;
        fprintf(self->output, "%" PRId64, least + stki_random_below(self->random, count));
        return;
    }
    const char *chosen = text;
    for (int64_t count = 2; *(text = find_stop(text, "|>")) == '|'; count++) {
        text++;
        chosen = stki_random_below(self->random, count) == 0 ? text : chosen;
    }
    fill(self, chosen, find_stop(chosen, "|>"));
}

/* `text` follows the dollar sign. Gives where the template goes on. */
static const char *fill_word(filler *self, const char *text)
{
    const char *end = text + strspn(text, "abcdefghijklmnopqrstuvwxyz");
    const char *word = text_of("%.*s", (int)(end - text), text);
    if (is_same(word, "paint")) {
        const char *paint = any_template(paint_templates, self->random);
        fill(self, paint, paint + strlen(paint));
        return end;
    }
    if (*end != '(') {
        fputs(choose_field(self, word), self->output);
        return end;
    }
    const stk_field *dense =
        is_same(word, "each") ? stk_ds_field(self->dataset, choose_field(self, "dense")) : NULL;
    int64_t count = dense ? dense_count(dense) : stk_ds_length(self->dataset);
    for (int64_t number = 0; number < count && !self->has_failed; number++) {
        fputs(number > 0 ? "," : "", self->output);
        fill(self, end + 1, strchr(end, ')'));
    }
    return strchr(end, ')') + 1;
}

static void fill(filler *self, const char *text, const char *end)
{
    while (text < end) {
        if (*text == '<') {
            fill_choice(self, text + 1);
            text = find_stop(text + 1, ">") + 1;
        } else if (*text == '$') {
            text = fill_word(self, text + 1);
        } else {
            fputc(*text++, self->output);
        }
    }
}

json_t *fill_template(const char *template, const stk_dataset *dataset, stki_random *random)
{
    char *text;
    size_t size;
    filler self = {dataset, random, parsed("{}"), .output = open_memstream(&text, &size)};
    fill(&self, template, template + strlen(template));
    fclose(self.output);
    json_t *stages = self.has_failed ? NULL : parsed(text_of("[%s]", text));
    free(text);
    return stages;
}
