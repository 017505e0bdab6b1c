/* Files of tokenizers, and the stage that applies them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/random.h"
#include "pipeline/stages/bpe/encoder.h"
#include "tests/support/allocations.h"
#include "tests/support/byte_tokens.h"
#include "tests/text/render.h"

/* JSON is written here with ` for ". */
#define BYTE_LEVEL "{`type`: `ByteLevel`, `add_prefix_space`: false}"
#define BYTES_ONLY "{`type`: `ByteLevel`, `add_prefix_space`: false, `use_regex`: false}"
#define STEPS(list) "`pre_tokenizer`: {`type`: `Sequence`, `pretokenizers`: [" list "]}"
#define SPLIT(pattern, behavior)                                                                   \
    "{`type`: `Split`, `pattern`: {`Regex`: `" pattern "`}, `behavior`: `" behavior "`}"
#define DIGITS "{`type`: `Digits`, `individual_digits`: true}"
#define NFC "`normalizer`: {`type`: `NFC`}"
#define ADDED(list) "`added_tokens`: [" list "]"
#define END "{`content`: `<|endoftext|>`, `special`: true}"

static json_t *parse(const char *members)
{
    char text[2048];
    snprintf(text, sizeof text, "{%s}", members);
    for (char *quote = text; (quote = strchr(quote, '`'));) {
        *quote = '"';
    }
    json_t *parsed = json_loads(text, 0, NULL);
    REQUIRE(parsed);
    return parsed;
}

/* A byte's id is its value. No merge makes "abc" or "abcabcabcabc". `changes` are members that
 * replace or add to these; null as the id of "z" takes that token away. */
static const char *write_tokenizer(const char *changes)
{
    json_t *root = parse("`pre_tokenizer`: " BYTE_LEVEL ", `model`: {`type`: `BPE`,"
                         "`merges`: [`a b`, [`\u0120`, `ab`], `a a`, `aa aa`, `1 2`, `b \u0120`],"
                         "`vocab`: {`ab`: 256, `\u0120ab`: 257, `aa`: 258, `aaaa`: 259, `12`: 260, "
                         "`b\u0120`: 261, `abc`: 262, `abcabcabcabc`: 263}}");
    add_byte_tokens(root);
    json_t *vocab = json_object_get(json_object_get(root, "model"), "vocab");
    json_t *changed = parse(changes);
    json_object_update_recursive(root, changed);
    if (json_is_null(json_object_get(vocab, "z"))) {
        json_object_del(vocab, "z");
    }
    static int count;
    const char *path = temporary_path("%d/tokenizer.json", count++);
    assert_int_equal(json_dump_file(root, path, 0), 0);
    json_decref(changed);
    json_decref(root);
    return path;
}

static stk_tokenizer *load(const char *changes)
{
    stk_tokenizer *tokenizer;
    stk_error *error;
    if (stk_tokenizer_load(write_tokenizer(changes), &tokenizer, &error) != STK_OK) {
        fail_msg("%s", error->message);
    }
    return tokenizer;
}

/* One sample, of a text that outlives the dataset. */
static stk_dataset *document(const char *text)
{
    static int64_t offsets[2];
    static const int64_t *const all_offsets[] = {offsets};
    /* An iterator may still be reading an earlier dataset of the same text. */
    if (offsets[1] != (int64_t)strlen(text)) {
        offsets[1] = (int64_t)strlen(text);
    }
    const stk_field field = {sizeof field, "text", SHAPE(STK_DIM_ANY), 1, .dtype = STK_U8};
    return stk_from_arrays(FIELDS(&field), (const void *[]){text}, 1,
                           STK_OPTS(stk_arrays_opts, .offsets = all_offsets));
}

static const char *ids_of(const char *changes, const char *text, const stk_bpe_opts *opts)
{
    return render(stk_ds_bpe(document(text), "text", write_tokenizer(changes), opts));
}

static void each_setting_gives_the_expected_ids(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"", "", "\n"},
        {"", "ab ab aaaaa12", "256 257 32 259 97 260\n"},
        {"", "b c\u00e9", "98 32 99 195 169\n"},
        {STEPS(BYTES_ONLY), "b c", "261 99\n"},
        {STEPS(DIGITS "," BYTE_LEVEL), "12 ab", "49 50 257\n"},
        {STEPS("{`type`: `ByteLevel`, `add_prefix_space`: true}") "," ADDED(END),
         "ab<|endoftext|>ab<|endoftext|> ab", "257 264 257 264 257\n"},
        {"", "abc", "256 99\n"},
        {"`model`: {`ignore_merges`: true}", "abc.abcabcabcabc.abca", "262 46 263 46 256 99 97\n"},
        {"", "e\u0301", "101 204 129\n"},
        {NFC, "e\u0301", "195 169\n"},
        {NFC "," ADDED("{`content`: `e\u0301`, `normalized`: true}"), "\u00e9", "264\n"},
        {NFC "," ADDED("{`content`: `\u00e9!`, `normalized`: false}"), "e\u0301!", "195 169 33\n"},
        {ADDED("{`content`: `xy`}, {`content`: `xyz`}, {`content`: `ab`}"), "xyzxy ab",
         "265 264 32 256\n"},
        {ADDED("{`content`: `xy`}, {`content`: `yz`, `normalized`: false}"), "xyz", "120 265\n"},
        {ADDED("{`content`: `xy`, `lstrip`: true}"), "a \u00a0xy\txy b", "97 264 264 32 98\n"},
        {ADDED("{`content`: `xy`, `rstrip`: true}"), "a xy\n b", "97 32 264 98\n"},
        {ADDED("{`content`: `xy`, `single_word`: true}"), "xy.xy_.1xy.xy",
         "264 46 120 121 95 46 49 120 121 46 264\n"},
        {"`model`: {`vocab`: {`z`: null}}", "azb", "256\n"},
        {"`model`: {`vocab`: {`z`: null}, `unk_token`: `abc`}", "azzb", "97 262 262 98\n"},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        assert_string_equal(ids_of(cases[at][0], cases[at][1], NULL), cases[at][2]);
    }
}

static void special_tokens_can_be_plain_text(void **state)
{
    (void)state;
    const char *added = ADDED("{`content`: `<s>`, `special`: true}, {`content`: `<t>`}");
    assert_string_equal(ids_of(added, "<s><t>", NULL), "264 265\n");
    assert_string_equal(ids_of(added, "<s><t>", STK_OPTS(stk_bpe_opts, .plain_specials = 1)),
                        "60 115 62 265\n");
}

static void a_pattern_of_its_own_is_applied(void **state)
{
    (void)state;
    const char *changes = STEPS(SPLIT("a{3}", "Isolated") "," DIGITS "," BYTES_ONLY);
    stk_tokenizer *tokenizer;
    stk_error *error = NULL;
    bool is_missing = stk_tokenizer_load(write_tokenizer(changes), &tokenizer, &error) != STK_OK &&
                      strstr(error->message, "needs PCRE2");
    stk_error_free(error);
    stk_tokenizer_release(tokenizer);
    if (is_missing) {
        skip();
    }
    assert_string_equal(ids_of(changes, "aaaab 12", NULL), "258 97 256 32 49 50\n");
}

static void bytes_that_are_not_utf8_are_a_bad_sample(void **state)
{
    (void)state;
    assert_non_null(strstr(ids_of("", "ab\xed\xa0\x80", NULL), "not UTF-8 at byte 2"));
}

static void a_tokenizer_tells_of_its_tokens(void **state)
{
    (void)state;
    stk_tokenizer *tokenizer = load(ADDED(END) ", `model`: {`vocab`: {`abc`: 300}}");
    assert_int_equal(stk_tokenizer_size(tokenizer), 301);
    assert_int_equal(stk_tokenizer_find(tokenizer, "\u0120ab"), 257);
    assert_int_equal(stk_tokenizer_find(tokenizer, "<|endoftext|>"), 264);
    assert_int_equal(stk_tokenizer_find(tokenizer, " ab"), -1);
    assert_int_equal(stk_tokenizer_end_token(tokenizer), 264);
    size_t size;
    assert_string_equal(stk_tokenizer_bytes(tokenizer, 257, &size), " ab");
    assert_int_equal(size, 3);
    assert_string_equal(stk_tokenizer_bytes(tokenizer, 264, NULL), "<|endoftext|>");
    for (int32_t byte = 0; byte < 256; byte++) {
        assert_int_equal((uint8_t)*stk_tokenizer_bytes(tokenizer, byte, &size), byte);
        assert_int_equal(size, 1);
    }
    assert_null(stk_tokenizer_bytes(tokenizer, -1, &size));
    assert_null(stk_tokenizer_bytes(tokenizer, 262, &size));
    assert_null(stk_tokenizer_bytes(tokenizer, 301, &size));
    stk_tokenizer_release(tokenizer);
    const char *const endless[] = {"", ADDED(END ", {`content`: `</s>`}")};
    for (size_t at = 0; at < COUNT(endless); at++) {
        tokenizer = load(endless[at]);
        assert_int_equal(stk_tokenizer_end_token(tokenizer), -1);
        stk_tokenizer_release(tokenizer);
    }
}

static void a_chain_tells_of_its_tokenizer(void **state)
{
    (void)state;
    stk_dataset *dataset = document("ab");
    assert_null(stk_ds_tokenizer(dataset));
    dataset = stk_ds_bpe(dataset, "text", write_tokenizer(""), STK_OPTS(stk_bpe_opts, .to = "ids"));
    dataset = stk_ds_shuffle(stk_ds_select(dataset, NAMES("ids")), NULL);
    stk_tokenizer *kept = stk_tokenizer_ref(stk_ds_tokenizer(dataset));
    assert_string_equal(render(dataset), "256\n");
    assert_int_equal(stk_tokenizer_size(kept), 264);
    stk_tokenizer_release(kept);
}

static void assert_not_loaded(const char *path, stk_status status, const char *cause)
{
    stk_tokenizer *tokenizer;
    stk_error *error;
    assert_int_equal(stk_tokenizer_load(path, &tokenizer, &error), status);
    assert_error(error, status, cause);
    assert_error(error, status, path);
    stk_error_free(error);
    assert_null(tokenizer);
    assert_int_equal(stk_tokenizer_size(tokenizer), 0);
    assert_int_equal(stk_tokenizer_find(tokenizer, "a"), -1);
    stk_tokenizer_release(tokenizer);
    assert_refused(stk_ds_bpe(document(""), "text", path, NULL), status, cause);
}

static void what_is_not_supported_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"`model`: {`type`: `WordPiece`}", "\"WordPiece\""},
        {"`model`: {`byte_fallback`: true}", "byte_fallback"},
        {"`model`: {`dropout`: 0.1}", "dropout"},
        {"`model`: {`end_of_word_suffix`: `</w>`}", "end_of_word_suffix"},
        {"`model`: {`continuing_subword_prefix`: `##`}", "continuing_subword_prefix"},
        {"`model`: {`vocab`: {`z`: null}, `unk_token`: `a`, `fuse_unk`: true}", "fuse_unk"},
        {"`normalizer`: {`type`: `Sequence`, `normalizers`: [{`type`: `NFKC`}]}", "\"NFKC\""},
        {"`pre_tokenizer`: {`type`: `Metaspace`}", "\"Metaspace\""},
        {STEPS(DIGITS), "no pre-tokenizer ByteLevel"},
        {STEPS(BYTE_LEVEL "," DIGITS), "\"Digits\" is not supported after ByteLevel"},
        {STEPS(DIGITS ", {`type`: `ByteLevel`, `add_prefix_space`: true}"), "add_prefix_space"},
        {STEPS(SPLIT("a", "MergedWithNext") "," BYTES_ONLY), "\"MergedWithNext\""},
        {STEPS("{`type`: `Split`, `pattern`: {`String`: `a`}}," BYTES_ONLY), "only with a Regex"},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        assert_not_loaded(write_tokenizer(cases[at][0]), STK_E_UNSUPPORTED, cases[at][1]);
    }
    const char *huge = write_text(temporary_path("huge.json"), "{");
    assert_int_equal(truncate(huge, INT64_C(1) << 32), 0);
    assert_not_loaded(huge, STK_E_UNSUPPORTED, "128 MiB");
}

static void damage_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"`model`: {`merges`: 1}", "no tokenizer.json"},
        {"`model`: {`merges`: [`a b`, `a b c`]}", "merge 2 is not a pair"},
        {"`model`: {`merges`: [[`a`]]}", "merge 1 is not a pair"},
        {"`model`: {`merges`: [`x y`]}", "merge 1 needs the token \"xy\""},
        {"`model`: {`vocab`: {`xy`: 256}}", "both have the id 256"},
        {"`model`: {`vocab`: {`xy`: -1}}", "the id of \"xy\""},
        {"`model`: {`vocab`: {`xy`: 4294967296}}", "the id of \"xy\""},
        {"`model`: {`vocab`: {`z`: null}, `unk_token`: `<unk>`}", "unk_token"},
        {"`model`: {`ignore_merges`: `yes`}", "\"ignore_merges\""},
        {ADDED("{`content`: ``}"), "added token"},
        {"`added_tokens`: 3", "\"added_tokens\""},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        assert_not_loaded(write_tokenizer(cases[at][0]), STK_E_DATA, cases[at][1]);
    }
    assert_not_loaded(write_text(temporary_path("cut.json"), "{\n\"model"), STK_E_DATA, "line 2");
    assert_not_loaded(write_text(temporary_path("empty.json"), ""), STK_E_DATA, "not valid JSON");
    assert_not_loaded(temporary_path("missing.json"), STK_E_IO, "No such file");
    assert_refused(stk_ds_bpe(document(""), "text", NULL, NULL), STK_E_INVALID, "tokenizer");
}

static stk_iter *open_at(const char *path, int64_t plain_specials, const void *saved, size_t size)
{
    stk_dataset *dataset = stk_ds_bpe(document("ab"), "text", path,
                                      STK_OPTS(stk_bpe_opts, .plain_specials = plain_specials));
    dataset = stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL);
    stk_iter *iter =
        stk_iter_open(dataset, STK_OPTS(stk_iter_opts, .state = saved, .state_size = size));
    stk_ds_release(dataset);
    return iter;
}

static void saved_state_knows_the_content_and_not_the_path(void **state)
{
    (void)state;
    const char *path = write_tokenizer("");
    stk_iter *first = open_at(path, 0, NULL, 0);
    const void *saved;
    size_t size;
    assert_int_equal(stk_iter_save(first, &saved, &size), STK_OK);
    size_t file_size;
    char *content = read_file(path, &file_size);
    char *marked;
    REQUIRE(asprintf(&marked, "\xef\xbb\xbf%s", content) > 0);
    stk_iter *same = open_at(write_text(temporary_path("marked.json"), marked), 0, saved, size);
    stk_iter *edited = open_at(write_tokenizer(ADDED(END)), 0, saved, size);
    stk_iter *plain = open_at(path, 1, saved, size);
    assert_null(stk_iter_error(same));
    assert_error(stk_iter_error(edited), STK_E_STATE, "");
    assert_error(stk_iter_error(plain), STK_E_STATE, "");
    stk_iter_close(first);
    stk_iter_close(same);
    stk_iter_close(edited);
    stk_iter_close(plain);
    free(marked);
    free(content);
}

/* There are more distinct pieces than the cache holds, and many recur. */
static void words_and_the_cache_change_no_id(void **state)
{
    (void)state;
    enum {
        LONGEST = 600
    };
    stk_tokenizer *tokenizer = load("");
    stki_encoder encoder = {.tokenizer = tokenizer};
    stki_random random = {5};
    for (int round = 0; round < 2000; round++) {
        static const char letters[] = "aaaabbbc 12\0";
        char bytes[LONGEST];
        const stki_span text = {bytes, 1 + (size_t)stki_random_below(&random, LONGEST)};
        for (size_t at = 0; at < text.size; at++) {
            bytes[at] =
                letters[stki_random_below(&random, (int64_t)sizeof letters - (round % 2 ? 4 : 1))];
        }
        int32_t expected[LONGEST];
        size_t count = 0;
        for (size_t start = 0, ends[STKI_SPLIT_ROOM]; start < text.size;) {
            size_t pieces = stki_split(STKI_SPLIT_GPT2, text, start, ends);
            for (size_t at = 0; at < pieces; start = ends[at++]) {
                stki_span piece = {bytes + start, ends[at] - start};
                count += (size_t)stki_merges_apply(&tokenizer->merges, piece, expected + count);
            }
        }
        stki_failure failure;
        assert_int_equal(stki_encode(&encoder, text, &failure), STK_OK);
        assert_int_equal(encoder.count, count);
        assert_memory_equal(encoder.ids, expected, count * sizeof *expected);
        stki_encoder_trim(&encoder, round % 3 ? SIZE_MAX : 0);
    }
    stki_encoder_free(&encoder);
    stk_tokenizer_release(tokenizer);
}

/* Quadratic work on this would never end. */
static void one_long_word_is_merged(void **state)
{
    (void)state;
    static char word[1 << 20];
    memset(word, 'a', sizeof word);
    stk_tokenizer *tokenizer = load("");
    stki_encoder encoder = {.tokenizer = tokenizer};
    stki_failure failure;
    assert_int_equal(stki_encode(&encoder, (stki_span){word, sizeof word}, &failure), STK_OK);
    assert_int_equal(encoder.count, sizeof word / 4);
    for (size_t at = 0; at < encoder.count; at++) {
        REQUIRE(encoder.ids[at] == 259);
    }
    stki_encoder_free(&encoder);
    stk_tokenizer_release(tokenizer);
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    const char *path = write_tokenizer(NFC "," ADDED(END ", {`content`: `e\u0301`}") "," STEPS(
        "{`type`: `ByteLevel`, `add_prefix_space`: true}"));
    const stki_span text = stki_span_of(
        "<|endoftext|>q\u0301\u0323 aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa");
    bool has_failed = true;
    for (long allowed = 0; has_failed; allowed++) {
        allocations = 0;
        failing_allocation = allowed;
        stk_tokenizer *tokenizer;
        stk_status status = stk_tokenizer_load(path, &tokenizer, NULL);
        stki_encoder encoder = {.tokenizer = tokenizer};
        stki_failure failure;
        status = status == STK_OK ? stki_encode(&encoder, text, &failure) : status;
        has_failed = allocations > allowed;
        failing_allocation = -1;
        assert_int_equal(status, has_failed ? STK_E_NOMEM : STK_OK);
        assert_true(has_failed || (allowed > 10 && encoder.count == 22));
        stki_encoder_free(&encoder);
        stk_tokenizer_release(tokenizer);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_setting_gives_the_expected_ids),
        cmocka_unit_test(special_tokens_can_be_plain_text),
        cmocka_unit_test(a_pattern_of_its_own_is_applied),
        cmocka_unit_test(bytes_that_are_not_utf8_are_a_bad_sample),
        cmocka_unit_test(a_tokenizer_tells_of_its_tokens),
        cmocka_unit_test(a_chain_tells_of_its_tokenizer),
        cmocka_unit_test(what_is_not_supported_is_named),
        cmocka_unit_test(damage_is_named),
        cmocka_unit_test(saved_state_knows_the_content_and_not_the_path),
        cmocka_unit_test(words_and_the_cache_change_no_id),
        cmocka_unit_test(one_long_word_is_merged),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
