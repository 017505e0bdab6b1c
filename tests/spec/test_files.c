/* A pipeline file and the C chain that it describes are the same pipeline. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/spec/fixtures.h"

#define ROWS "{'stage': 'files', 'paths': 'rows.csv'}"
#define BATCH "{'stage': 'batch', 'size': 2}"

static stk_dataset *rows(void)
{
    return stk_from_path("rows.csv", NULL);
}

static stk_dataset *in_pairs(stk_dataset *dataset)
{
    return stk_ds_batch(dataset, 2, STK_TAIL_KEEP, NULL);
}

static void the_text_has_a_line_for_each_stage(void **state)
{
    (void)state;
    stk_dataset *second = stk_ds_random_split(rows(), 0.1, 1.0 / 3, UINT64_MAX, NULL);
    stk_dataset *chain = in_pairs(stk_ds_concat(stk_ds_shuffle(rows(), NULL), second));
    char *text;
    assert_int_equal(stk_ds_to_json(chain, &text, NULL), STK_OK);
    assert_string_equal(text, json("{'stoker_pipeline': 1, 'stages': [\n"
                                   "  {'stage': 'files', 'paths': ['rows.csv']},\n"
                                   "  {'stage': 'shuffle'},\n"
                                   "  {'stage': 'concat', 'second': [\n"
                                   "    {'stage': 'files', 'paths': ['rows.csv']},\n"
                                   "    {'stage': 'random_split', 'begin': 0.1, "
                                   "'end': 0.3333333333333333, 'seed': '18446744073709551615'}\n"
                                   "  ]},\n"
                                   "  {'stage': 'batch', 'size': 2, 'tail': 'keep'}\n"
                                   "]}\n"));
    assert_same_pipeline(chain, stk_ds_from_json_file(write_text("p.json", text), NULL));
    stk_json_free(text);
}

static void orders_are_described(void **state)
{
    (void)state;
    stk_dataset *chain = stk_ds_random_split(rows(), 0, 0.9, 5, NULL);
    chain = stk_ds_on_bad_sample(stk_ds_cache(chain, 1000000, NULL), STK_BAD_REPLACE,
                                 STK_OPTS(stk_bad_opts, .max_attempts = 3));
    chain = stk_ds_shuffle(chain, STK_OPTS(stk_shuffle_opts, .seed = 3));
    chain = stk_ds_shuffle_window(stk_ds_repeat(chain, STK_FOREVER), 4, NULL);
    chain = stk_ds_shard(stk_ds_take(stk_ds_skip(chain, 1), 31), 1, 2, STK_TAIL_PAD, NULL);
    chain = stk_ds_prefetch(stk_ds_repeat(stk_ds_batch(chain, 3, STK_TAIL_PAD, NULL), 2), 4);
    assert_described_by(chain,
                        ROWS
                        ", {'stage': 'random_split', 'begin': 0, 'end': 0.9, 'seed': 5},"
                        "{'stage': 'cache', 'budget': 1e6},"
                        "{'stage': 'on_bad_sample', 'policy': 'replace', 'max_attempts': 3},"
                        "{'stage': 'shuffle', 'seed': 3}, {'stage': 'repeat'},"
                        "{'stage': 'shuffle_window', 'window': 4, 'seed': null},"
                        "{'stage': 'skip', 'count': 1}, {'stage': 'take', 'count': 31},"
                        "{'stage': 'shard', 'index': 1, 'count': 2},"
                        "{'stage': 'batch', 'size': 3, 'tail': 'pad'},"
                        "{'stage': 'repeat', 'epochs': 2}, {'stage': 'prefetch', 'batches': 4}",
                        NULL);
}

static void mixes_and_weights_are_described(void **state)
{
    (void)state;
    /* The chain keeps its own copy of these. */
    double *weights = calloc(12, sizeof *weights);
    REQUIRE(weights);
    weights[0] = 0.1;
    weights[1] = 0.7;
    stk_dataset *parts[] = {stk_ds_sample_weighted(rows(), weights, 12, 9, NULL),
                            stk_ds_sample_balanced(rows(), 0, NULL)};
    stk_dataset *chain = stk_ds_mix(parts, weights, 2, 20, STK_OPTS(stk_shuffle_opts, .seed = 2));
    free(weights);
    const stk_mixup_opts *opts = STK_OPTS(stk_mixup_opts, .skip_probability = 0.25);
    assert_described_by(
        stk_ds_mixup(in_pairs(chain), "data", 0.2, opts),
        "{'stage': 'mix', 'weights': [0.1, 0.7], 'length': 20, 'seed': 2, 'datasets': ["
        "[" ROWS ", {'stage': 'sample_weighted', 'length': 9,"
        "'weights': [0.1, 0.7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]}],"
        "[" ROWS ", {'stage': 'sample_balanced'}]]}," BATCH
        ", {'stage': 'mixup', 'field': 'data', 'alpha': 0.2, 'skip_probability': 0.25}",
        NULL);
}

static void fields_and_padding_are_described(void **state)
{
    (void)state;
    stk_dataset *chain = stk_ds_rename(stk_ds_select(rows(), NAMES("data")), "data", "x");
    chain = stk_ds_pad_to(stk_ds_cast(chain, "x", STK_F64, NULL), "x", 3,
                          STK_OPTS(stk_pad_opts, .value = -INFINITY, .length_field = "n"));
    assert_described_by(in_pairs(chain),
                        ROWS ", {'stage': 'select', 'names': ['data']},"
                             "{'stage': 'rename', 'field': 'data', 'to': 'x'},"
                             "{'stage': 'cast', 'field': 'x', 'dtype': 'f64'},"
                             "{'stage': 'pad_to', 'field': 'x', 'length': 3, 'value': '-inf', "
                             "'length_field': 'n'}," BATCH,
                        NULL);

    chain = stk_from_path("sparse.svm",
                          STK_OPTS(stk_files_opts, .zero_based = 1, .label_dtype = STK_F32));
    assert_described_by(
        in_pairs(stk_ds_ragged(chain, NAMES("data_values", "data_indices"), "starts", NULL)),
        "{'stage': 'files', 'paths': ['sparse.svm'], 'zero_based': true, 'label_dtype': 'f32'},"
        "{'stage': 'ragged', 'fields': ['data_values', 'data_indices'], 'offsets': "
        "'starts'}," BATCH,
        NULL);
}

static void image_stages_are_described(void **state)
{
    (void)state;
    stk_seek_index *index;
    assert_int_equal(stk_seek_index_create(NULL, &index, NULL), STK_OK);
    const float mean[] = {123.675F, 116.28F, 103.53F};
    stk_dataset *chain = stk_ds_decode_random_crop(
        stk_from_image_folder("photos", NULL), "image", 16, 20,
        STK_OPTS(stk_resized_crop_opts, .min_area = 0.5),
        STK_OPTS(stk_decode_opts, .flags = STK_DECODE_EXIF, .seek_index = index));
    stk_seek_index_release(index);
    chain = stk_ds_random_crop(stk_ds_resize_shorter(chain, "image", 12, NULL), "image", 10, 10,
                               STK_OPTS(stk_crop_opts, .padding = 1));
    chain = stk_ds_color_jitter(stk_ds_random_flip(chain, "image", STK_FLIP_VERTICAL, 0.75, NULL),
                                "image", 0.4, 0.3, 0, 0.1, NULL);
    chain = stk_ds_normalize(chain, "image", 3, mean, NULL, STK_F16, STK_HWC, NULL);
    chain = stk_ds_cutmix(in_pairs(stk_ds_random_erase(chain, "image", 1, NULL)), "image", 1, NULL);
    assert_described_by(chain,
                        "{'stage': 'files', 'paths': 'photos', 'format': 'folder'},"
                        "{'stage': 'decode_random_crop', 'height': 16, 'width': 20, 'min_area': "
                        "0.5, 'exif': true, 'seek_index': true},"
                        "{'stage': 'resize_shorter', 'side': 12}, {'stage': 'random_crop', "
                        "'height': 10, 'width': 10, 'padding': 1},"
                        "{'stage': 'random_flip', 'direction': 'vertical', 'probability': 0.75},"
                        "{'stage': 'color_jitter', 'brightness': 0.4, 'contrast': 0.3, 'hue': 0.1},"
                        "{'stage': 'normalize', 'channels': 3, 'mean': [123.675, 116.28, 103.53], "
                        "'dtype': 'f16', 'layout': 'hwc'},"
                        "{'stage': 'random_erase', 'probability': 1}," BATCH
                        ", {'stage': 'cutmix'}",
                        NULL);
}

static void class_maps_and_vocabularies_are_listed_or_named(void **state)
{
    (void)state;
    stk_classes *classes;
    stk_vocab *vocab;
    assert_int_equal(stk_classes_create(NAMES("dog", "cat"), 2, &classes, NULL), STK_OK);
    assert_int_equal(stk_vocab_create(NAMES("<pad>", "<unk>", "good"), 3, &vocab, NULL), STK_OK);
    assert_int_equal(stk_classes_save(classes, "classes.txt", NULL), STK_OK);
    assert_int_equal(stk_vocab_save(vocab, "vocab.txt", NULL), STK_OK);
    stk_dataset *chain = stk_from_path("lines.tsv", STK_OPTS(stk_files_opts, .classes = classes));
    chain = stk_ds_tokenize(chain, "text", vocab, STK_OPTS(stk_tokenize_opts, .max_length = 5));
    stk_classes_free(classes);
    stk_vocab_free(vocab);
    chain = stk_ds_pad_to_longest(chain, "tokens", STK_OPTS(stk_pad_opts, .multiple = 2));
    chain = stk_ds_batch(chain, 2, STK_TAIL_KEEP,
                         STK_OPTS(stk_batch_opts, .bucket_by = "tokens", .bucket_window = 2));
#define REST                                                                                       \
    "{'stage': 'pad_to_longest', 'field': 'tokens', 'multiple': 2},"                               \
    "{'stage': 'batch', 'size': 2, 'bucket_by': 'tokens', 'bucket_window': 2}"
    stk_dataset *named =
        pipeline("{'stage': 'files', 'paths': 'lines.tsv', 'classes_file': 'classes.txt'},"
                 "{'stage': 'tokenize', 'vocab_file': 'vocab.txt', 'max_length': 5}," REST,
                 NULL);
    char *text;
    assert_int_equal(stk_ds_to_json(named, &text, NULL), STK_OK);
    assert_true(strstr(text, "classes.txt") && strstr(text, "vocab.txt") && !strstr(text, "dog"));
    assert_same_pipeline(named, stk_ds_from_json(text, NULL));
    assert_same_pipeline(stk_ds_ref(chain), stk_ds_from_json(text, NULL));
    stk_json_free(text);
    assert_described_by(
        chain,
        "{'stage': 'files', 'paths': 'lines.tsv', 'classes': ['dog', 'cat']},"
        "{'stage': 'tokenize', 'vocab': ['<pad>', '<unk>', 'good'], 'max_length': 5}," REST,
        NULL);
}

static void a_source_that_is_read_like_another_is_described_by_what_it_took(void **state)
{
    (void)state;
    write_text("valid.csv", "label,b,a\ndog,1.5,2\ndog,3.5,4\ndog,5.5,6\ndog,7.5,8\n");
    stk_dataset *train = rows();
    stk_dataset *valid = in_pairs(
        stk_from_path("valid.csv", STK_OPTS(stk_files_opts, .like = stk_ds_files_opts(train))));
    stk_ds_release(train);
    char *text;
    assert_int_equal(stk_ds_to_json(valid, &text, NULL), STK_OK);
    assert_same_pipeline(valid, stk_ds_from_json(text, NULL));
    stk_json_free(text);
}

static void stages_can_be_added_to_a_chain(void **state)
{
    (void)state;
    stk_dataset *chain = stk_ds_apply_json(rows(), json("{'stage': 'shuffle'}"), NULL);
    chain = stk_ds_apply_json(chain, json("[{'stage': 'take', 'count': 6}," BATCH "]"), NULL);
    assert_same_pipeline(stk_ds_apply_json(chain, "[]", NULL),
                         in_pairs(stk_ds_take(stk_ds_shuffle(rows(), NULL), 6)));
}

static void all_ranks_can_use_one_file(void **state)
{
    (void)state;
    const stk_json_opts *opts = STK_OPTS(stk_json_opts, .rank = 4, .world_size = 5);
    assert_same_pipeline(pipeline(ROWS "," BATCH, opts),
                         in_pairs(stk_ds_shard(rows(), 4, 5, STK_TAIL_PAD, NULL)));
    assert_same_pipeline(
        in_pairs(pipeline(ROWS ", {'stage': 'concat', 'second': [" ROWS "]}", opts)),
        in_pairs(stk_ds_shard(stk_ds_concat(rows(), rows()), 4, 5, STK_TAIL_PAD, NULL)));
    assert_same_pipeline(
        pipeline(ROWS ", {'stage': 'batch', 'size': 1, 'tail': 'drop'}", opts),
        stk_ds_batch(stk_ds_shard(rows(), 4, 5, STK_TAIL_DROP, NULL), 1, STK_TAIL_DROP, NULL));
    assert_refused(pipeline(ROWS ", {'stage': 'shard', 'index': 0, 'count': 2}," BATCH, opts),
                   STK_E_INVALID, "a shard stage of its own");
}

static void a_file_from_a_windows_editor_is_read(void **state)
{
    (void)state;
    write_text("p.json", json("\xEF\xBB\xBF{'stoker_pipeline': 1,\r\n'stages': [" ROWS ",\r\n" BATCH
                              "]}\r\n"));
    assert_same_pipeline(stk_ds_from_json_file("p.json", NULL), in_pairs(rows()));
    write_file("p.json", "\xFF\xFE{\0}\0", 6);
    assert_refused(stk_ds_from_json_file("p.json", NULL), STK_E_INVALID,
                   "p.json: not valid JSON in UTF-8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_text_has_a_line_for_each_stage),
        cmocka_unit_test(orders_are_described),
        cmocka_unit_test(mixes_and_weights_are_described),
        cmocka_unit_test(fields_and_padding_are_described),
        cmocka_unit_test(image_stages_are_described),
        cmocka_unit_test(class_maps_and_vocabularies_are_listed_or_named),
        cmocka_unit_test(a_source_that_is_read_like_another_is_described_by_what_it_took),
        cmocka_unit_test(stages_can_be_added_to_a_chain),
        cmocka_unit_test(all_ranks_can_use_one_file),
        cmocka_unit_test(a_file_from_a_windows_editor_is_read),
    };
    return cmocka_run_group_tests(tests, enter_data_folder, NULL);
}
