/* The tokeniser, vocabularies, and the stage that joins them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "lib/base/random.h"
#include "pipeline/stages/text/tokenizer.h"
#include "tests/text/render.h"

#define REVIEWS "1\tb a b, B c\n0\tc a d!\n"
#define SAVED "stoker-vocabulary 1\n<pad>\n<unk>\nb\na\nc\n!\n,\nd\n<end>\n"

typedef struct token_list {
    char text[4096];
    size_t size;
    size_t count;
} token_list;

static bool collect(void *user, stki_span token)
{
    token_list *list = user;
    REQUIRE(list->size + token.size + 2 < sizeof list->text);
    if (list->count++ > 0) {
        list->text[list->size++] = ' ';
    }
    memcpy(list->text + list->size, token.data, token.size);
    list->size += token.size;
    return true;
}

static token_list tokens_of(const char *text)
{
    token_list list = {0};
    stki_tokenize(stki_span_of(text), collect, &list);
    return list;
}

static void text_is_cut_by_the_documented_rules(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {" \t\n", ""},
        {"Hello,  WORLD!!", "hello , world ! !"},
        {"don't 'quote' dogs' a''b", "don't ' quote ' dogs ' a ' ' b"},
        {"3.5/10 co-star a_b @[`{", "3 . 5 / 10 co - star a _ b @ [ ` {"},
        {"one<br /><BR>two<br/>three<b", "one two three < b"},
        {"Don\u2019t \u201cgo\u201d\u2014now\u2026", "don't \" go \" - now . . ."},
        {"CAF\u00c9 cafe\u0301 Stra\u00dfe \ufb01n \uff21", "caf\u00e9 caf\u00e9 strasse fin a"},
        {"a\u00a0b\u200bc soft\u00adhyphen\x01"
         "d",
         "a b c softhyphen d"},
        {"\u4f60\u597dok\U0001f600", "\u4f60 \u597d ok \U0001f600"},
        {"\u1112\u1161\u11ab \u041c\u0418\u0420", "\ud55c \u043c\u0438\u0440"},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        token_list list = tokens_of(cases[at][0]);
        assert_string_equal(list.text, cases[at][1]);
    }
    char long_word[STKI_LONGEST_TOKEN + 2] = "";
    memset(long_word, 'x', STKI_LONGEST_TOKEN);
    assert_int_equal(tokens_of(long_word).size, STKI_LONGEST_TOKEN);
    long_word[STKI_LONGEST_TOKEN] = 'x';
    assert_int_equal(tokens_of(long_word).count, 1);
    assert_int_equal(tokens_of(long_word).size, 0);
}

/* The tokeniser skips normalising ASCII, and does the rest in pieces. */
static void pieces_equal_normalising_the_whole(void **state)
{
    (void)state;
    static const char *const parts[] = {"\u0301", "\u0323", "\u00c9", "\u1112", "\u1161", "\u11ab",
                                        "\u304b", "\u3099", "\uff76", "\uff9e", "\u3000", "\u03a3",
                                        "E",      " ",      "'",      "=",      "\u0338"};
    const int64_t before_ascii = 12;
    stki_random random = {7};
    for (int round = 0; round < 2000; round++) {
        char text[512] = "";
        char *end = text;
        for (int part = 0; part < 60; part++) {
            int64_t choices = round % 2 ? before_ascii : (int64_t)COUNT(parts);
            end = stpcpy(end, parts[stki_random_below(&random, choices)]);
        }
        char *folded = (char *)utf8proc_NFKC_Casefold((const uint8_t *)text);
        token_list expected = tokens_of(folded);
        token_list result = tokens_of(text);
        free(folded);
        assert_string_equal(result.text, expected.text);
    }
}

static void every_character_gives_tokens_within_the_bound(void **state)
{
    (void)state;
    /* The planes above hold nothing that normalising changes into tokens. */
    for (int32_t code = 1; code < 0x30000; code++) {
        char text[5] = "";
        if (utf8proc_codepoint_valid(code) &&
            utf8proc_get_property(code)->decomp_seqindex != 0xffff) {
            size_t size = (size_t)utf8proc_encode_char(code, (uint8_t *)text);
            assert_in_range(tokens_of(text).count, 0, size * STKI_MOST_TOKENS_PER_BYTE);
        }
    }
}

static stk_vocab *build(stk_dataset *dataset, const stk_vocab_opts *opts)
{
    stk_vocab *vocab;
    REQUIRE(stk_vocab_build(dataset, "text", opts, &vocab, NULL) == STK_OK);
    stk_ds_release(dataset);
    return vocab;
}

static void assert_saves_as(stk_vocab *vocab, const char *expected)
{
    const char *path = temporary_path("saved");
    assert_int_equal(stk_vocab_save(vocab, path, NULL), STK_OK);
    size_t size;
    char *content = read_file(path, &size);
    assert_string_equal(content, expected);
    free(content);
    stk_vocab_free(vocab);
}

static void entries_go_by_frequency_then_bytes(void **state)
{
    (void)state;
    assert_saves_as(build(open_content(REVIEWS, NULL), NULL), SAVED);
    assert_saves_as(build(stk_ds_shuffle(open_content(REVIEWS, NULL), NULL),
                          STK_OPTS(stk_vocab_opts, .threads = 3)),
                    SAVED);
    stk_vocab *vocab = build(open_content(REVIEWS, NULL), STK_OPTS(stk_vocab_opts, .max_size = 4));
    assert_int_equal(stk_vocab_size(vocab), 4);
    assert_string_equal(stk_vocab_token(vocab, STK_TOKEN_PAD), "<pad>");
    assert_string_equal(stk_vocab_token(vocab, 3), "a");
    assert_null(stk_vocab_token(vocab, 4));
    assert_null(stk_vocab_token(vocab, -1));
    assert_int_equal(stk_vocab_find(vocab, "b"), 2);
    assert_int_equal(stk_vocab_find(vocab, "c"), STK_TOKEN_UNKNOWN);
    stk_vocab_free(vocab);
}

static void assert_not_built(stk_dataset *dataset, const char *field, int32_t max_size,
                             stk_status status, const char *text)
{
    stk_vocab *vocab;
    stk_error *error;
    assert_int_equal(stk_vocab_build(dataset, field, STK_OPTS(stk_vocab_opts, .max_size = max_size),
                                     &vocab, &error),
                     status);
    assert_null(vocab);
    assert_error(error, status, text);
    stk_error_free(error);
    stk_ds_release(dataset);
}

static void building_follows_the_policy_and_refuses_misuse(void **state)
{
    (void)state;
    static const char damaged[] = "1\tb a b, B c\nno label\n0\tc a d!\n";
    assert_not_built(open_content(damaged, NULL), "text", 0, STK_E_DATA, "f:2");
    assert_saves_as(
        build(stk_ds_on_bad_sample(open_content(damaged, NULL), STK_BAD_SKIP, NULL), NULL), SAVED);
    assert_not_built(stk_ds_repeat(open_content(REVIEWS, NULL), STK_FOREVER), "text", 0,
                     STK_E_INVALID, "endless");
    assert_not_built(stk_ds_batch(open_content(REVIEWS, NULL), 1, STK_TAIL_KEEP, NULL), "text", 0,
                     STK_E_UNSUPPORTED, "batch");
    assert_not_built(open_content(REVIEWS, NULL), "label", 0, STK_E_INVALID, "does not hold text");
    assert_not_built(open_content(REVIEWS, NULL), "text", 1, STK_E_INVALID, "max_size");
    assert_not_built(stk_from_path(temporary_path("absent"), NULL), "text", 0, STK_E_IO, "absent");
    assert_not_built(NULL, "text", 0, STK_E_INVALID, "NULL");
}

static stk_vocab *load(const char *content)
{
    stk_vocab *vocab;
    REQUIRE(stk_vocab_load(write_text(temporary_path("v"), content), &vocab, NULL) == STK_OK);
    return vocab;
}

static void assert_not_loaded(const char *content, size_t size, stk_status status, const char *text)
{
    stk_vocab *vocab;
    stk_error *error;
    assert_int_equal(stk_vocab_load(write_file(temporary_path("v"), content, size), &vocab, &error),
                     status);
    assert_null(vocab);
    assert_error(error, status, text);
    stk_error_free(error);
}

static void damaged_vocabularies_are_refused(void **state)
{
    (void)state;
    assert_saves_as(load(SAVED), SAVED);
    assert_saves_as(load("\xef\xbb\xbfstoker-vocabulary 1\r\n<pad>\r\n<unk>\r\nx \r\n<end>"),
                    "stoker-vocabulary 1\n<pad>\n<unk>\nx\n<end>\n");
    for (size_t size = strlen("stoker-vocabulary 1"); size < strlen(SAVED) - 1; size++) {
        assert_not_loaded(SAVED, size, STK_E_DATA, "/v:");
    }
    static const char *const cases[][2] = {
        {"the\nand\n", "v:1: this is no vocabulary"},
        {"stoker-vocabulary 1\n<unk>\n<pad>\n<end>\n", "v:2: this entry must be <pad>"},
        {"stoker-vocabulary 1\n<pad>\n<unk>\na\na\n<end>\n", "v:5: \"a\" is listed twice"},
        {"stoker-vocabulary 1\n<pad>\n<unk>\na 7\n<end>\n", "v:4: \"a 7\" is not a token"},
        {SAVED "more\n", "v:11: something follows"},
    };
    for (size_t at = 0; at < COUNT(cases); at++) {
        assert_not_loaded(cases[at][0], strlen(cases[at][0]), STK_E_DATA, cases[at][1]);
    }
    static const char newer[] = "stoker-vocabulary 2\n";
    assert_not_loaded(newer, strlen(newer), STK_E_UNSUPPORTED, "version 2");
}

static stk_dataset *tokenized(const char *content, const char *saved, int64_t max_length)
{
    stk_vocab *vocab = load(saved);
    stk_dataset *dataset = stk_ds_tokenize(open_content(content, NULL), "text", vocab,
                                           STK_OPTS(stk_tokenize_opts, .max_length = max_length));
    stk_vocab_free(vocab);
    return dataset;
}

static void the_stage_gives_ids(void **state)
{
    (void)state;
    static const char texts[] = "1\tA zebra, b!\n0\t\n1\t<pad> d\n";
    assert_string_equal(render(tokenized(texts, SAVED, 0)), "3 1 6 2 5|1\n|0\n1 1 1 7|1\n");
    assert_string_equal(render(tokenized(texts, SAVED, 2)), "3 1|1\n|0\n1 1|1\n");
    assert_refused(tokenized(texts, SAVED, -1), STK_E_INVALID, "max_length");
    assert_refused(tokenized("1.5,2\n", SAVED, 0), STK_E_INVALID, "text");
    assert_refused(stk_ds_tokenize(open_content(texts, NULL), "text", NULL, NULL), STK_E_INVALID,
                   "vocabulary");
}

static void bytes_that_are_not_utf8_are_a_bad_sample(void **state)
{
    (void)state;
    const stk_field field = {sizeof field, "text", SHAPE(3), 1, STK_U8, STK_CONTENT_TEXT, 0};
    stk_dataset *dataset =
        stk_from_arrays(FIELDS(&field), (const void *const[]){"a bb \xff"}, 2, NULL);
    assert_not_built(stk_ds_ref(dataset), "text", 0, STK_E_DATA, "record 1");
    stk_vocab *vocab = load(SAVED);
    const char *text = render(
        stk_ds_tokenize(dataset, "text", vocab, STK_OPTS(stk_tokenize_opts, .max_length = 1)));
    assert_memory_equal(text, "3\n!", 3);
    assert_non_null(strstr(text, "not UTF-8 at byte 2"));
    stk_vocab_free(vocab);
}

static stk_status resume(stk_dataset *dataset, const void *saved, size_t size)
{
    dataset = stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL);
    stk_iter *iter =
        stk_iter_open(dataset, STK_OPTS(stk_iter_opts, .state = saved, .state_size = size));
    stk_status status = stk_iter_error(iter) ? stk_iter_error(iter)->status : STK_OK;
    stk_iter_close(iter);
    stk_ds_release(dataset);
    return status;
}

static void saved_state_knows_the_vocabulary(void **state)
{
    (void)state;
    static const char swapped[] = "stoker-vocabulary 1\n<pad>\n<unk>\na\nb\nc\n!\n,\nd\n<end>\n";
    stk_iter *iter =
        open_iter(stk_ds_batch(tokenized(REVIEWS, SAVED, 0), 1, STK_TAIL_KEEP, NULL), NULL);
    const void *saved;
    size_t size;
    assert_int_equal(stk_iter_save(iter, &saved, &size), STK_OK);
    assert_int_equal(resume(tokenized(REVIEWS, SAVED, 0), saved, size), STK_OK);
    assert_int_equal(resume(tokenized(REVIEWS, swapped, 0), saved, size), STK_E_STATE);
    assert_int_equal(resume(tokenized(REVIEWS, SAVED, 9), saved, size), STK_E_STATE);
    stk_iter_close(iter);
}

static void a_vocabulary_is_made_from_a_list(void **state)
{
    (void)state;
    stk_vocab *vocab;
    assert_int_equal(stk_vocab_create(NAMES("<pad>", "<unk>", "b", "a"), 4, &vocab, NULL), STK_OK);
    assert_int_equal(stk_vocab_size(vocab), 4);
    assert_int_equal(stk_vocab_find(vocab, "a"), 3);
    stk_vocab_free(vocab);
    const char *const *wrong[] = {NAMES("<pad>", "a", "b"),         NAMES("<pad>", "<unk>", ""),
                                  NAMES("<pad>", "<unk>", "<unk>"), NAMES("<pad>", "<unk>", "a b"),
                                  NAMES("<pad>", "<unk>", "<end>"), NAMES("<pad>", "<unk>")};
    for (size_t index = 0; index < COUNT(wrong); index++) {
        stk_error *error;
        assert_int_equal(stk_vocab_create(wrong[index], 3, &vocab, &error), STK_E_INVALID);
        assert_null(vocab);
        assert_error(error, STK_E_INVALID, index == 0 ? "entry 1" : "entry 2");
        stk_error_free(error);
    }
}

static void real_reviews_give_a_vocabulary(void **state)
{
    (void)state;
    stk_vocab *vocab = build(stk_from_path(real_data_path("text/imdb_train.tsv"), NULL), NULL);
    assert_string_equal(stk_vocab_token(vocab, 2), "the");
    assert_in_range(stk_vocab_size(vocab), 15000, 30000);
    stk_vocab_free(vocab);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_cut_by_the_documented_rules),
        cmocka_unit_test(pieces_equal_normalising_the_whole),
        cmocka_unit_test(every_character_gives_tokens_within_the_bound),
        cmocka_unit_test(entries_go_by_frequency_then_bytes),
        cmocka_unit_test(building_follows_the_policy_and_refuses_misuse),
        cmocka_unit_test(damaged_vocabularies_are_refused),
        cmocka_unit_test(a_vocabulary_is_made_from_a_list),
        cmocka_unit_test(the_stage_gives_ids),
        cmocka_unit_test(bytes_that_are_not_utf8_are_a_bad_sample),
        cmocka_unit_test(saved_state_knows_the_vocabulary),
        cmocka_unit_test(real_reviews_give_a_vocabulary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
