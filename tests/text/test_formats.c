/* LIBSVM, list files and labelled text. */
#include <stdio.h>
#include <string.h>

#include "tests/text/render.h"

static void libsvm_variants_agree(void **state)
{
    (void)state;
    static const char *const variants[] = {
        "+1 1:0.5 3:-2 \n-1\n-1 2:1e3\n",
        "1 0:0.5 2:-2\r\n-1\r\n-1.0 1:1000",
        "# made by hand\n1 qid:7 1:.5 3:-2 # first\n\n-1 qid:7\n-1\tqid:8\t2:1000#last\n",
        "1 3:-2 1:0.5\n-1 \n-1 2:1000\n",
    };
    for (size_t at = 0; at < COUNT(variants); at++) {
        assert_reads("libsvm", variants[at], NULL, "0.5 -2|0 2|1\n||0\n1000|1|0\n");
        stk_dataset *dataset = assert_classes(open_content(variants[at], NULL), NAMES("-1", "1"));
        assert_int_equal(stk_ds_sparse_columns(dataset), 3);
        stk_ds_release(dataset);
    }
    assert_reads("libsvm", "0.5 2:1\n", STK_OPTS(stk_files_opts, .zero_based = 1), "1|2|0.5\n");
}

static void bad_libsvm_rows_are_named(void **state)
{
    (void)state;
    assert_reads("libsvm",
                 "1 1:1\n1 2:1 2:3\n1 1:1 2:x\n1 1:1 -2:1\n1:1 2:1\n1,2 1:1\n1 1:1 9999999999:1\n"
                 "1 1:1 2:\n0 2:1\n",
                 NULL,
                 "1|0|1\n"
                 "!f:2 the index 2 occurs twice\n"
                 "!f:3 the value of \"2:x\" is not a number\n"
                 "!f:4 \"-2:1\" is not of the form index:value\n"
                 "!f:5 the row has no label\n"
                 "!f:6 \"1,2\" is several labels, and only one can be read\n"
                 "!f:7 the index of \"9999999999:1\" is too large\n"
                 "!f:8 the value of \"2:\" is a missing value\n"
                 "1|1|0\n");
}

static void write_pictures(void)
{
    write_text(temporary_path("a.jpg"), "A");
    write_text(temporary_path("my photos/b 2.PNG"), "B");
    write_text(temporary_path("raw/0001"), "C");
}

static void list_variants_agree(void **state)
{
    (void)state;
    write_pictures();
    static const char *const variants[] = {
        "a.jpg 0\nmy photos/b 2.PNG 1\n",
        "# photos\r\n a.jpg   0 \r\n\r\nmy photos\\b 2.PNG\t1",
        "file label\n\"a.jpg\" 0\n\"my photos/b 2.PNG\" 1\n",
        "a.jpg black cat\nmy photos/b 2.PNG dog\n",
        "a.jpg\t0\nmy photos/b 2.PNG\t1\n",
        "a.jpg,0\nmy photos/b 2.PNG,1\n",
        "filename,label\na.jpg,cat\n\"my photos/b 2.PNG\",dog\n",
        "image,breed\na.jpg,cat\nmy photos/b 2.PNG,dog\n",
        "kind;file\n0;a.jpg\n1;my photos/b 2.PNG\n",
        ",path,width,class\n0,a.jpg,640,0\n1,my photos/b 2.PNG,480,1\n",
    };
    for (size_t at = 0; at < COUNT(variants); at++) {
        assert_reads("list", variants[at], NULL, "A|0\nB|1\n");
    }
    assert_reads("list", "a.jpg\nmy photos/b 2.PNG\n", NULL, "A\nB\n");
    assert_reads("list", "filename\na.jpg\nmy photos/b 2.PNG\n", NULL, "A\nB\n");
    assert_reads("list", "a.jpg,1\nraw/0001,1\na.jpg,1\na.jpg,0\nTotal,9\n", NULL,
                 "A|1\nC|1\nA|1\nA|0\n!f:5 \"Total\" has no image's extension, and is no file\n");
    assert_reads("list", "raw/0001 7\n", NULL, "C|7\n");
    assert_reads("list", "raw/0001,7\n", STK_OPTS(stk_files_opts, .format = "list"), "C|7\n");
    assert_reads("list", "a.jpg 3\n", STK_OPTS(stk_files_opts, .label_column = "none"), "A\n");
}

static void list_names_follow_the_root(void **state)
{
    (void)state;
    write_pictures();
    char content[1024];
    snprintf(content, sizeof content, "b 2.PNG 1\n%s 0\n", temporary_path("a.jpg"));
    assert_reads("list", content, STK_OPTS(stk_files_opts, .root = temporary_path("my photos")),
                 "B|1\nA|0\n");
    assert_refused(open_content(content, STK_OPTS(stk_files_opts, .root = temporary_path("none"))),
                   STK_E_INVALID, "is not a folder");
    const char *const *paths = NAMES(write_text(temporary_path("one.txt"), "a.jpg 0\n"),
                                     write_text(temporary_path("my photos/l"), "b 2.PNG 1\n"));
    assert_string_equal(render(stk_from_files(paths, 2, NULL)), "A|0\nB|1\n");
}

static void a_missing_file_is_a_bad_sample_but_a_missing_root_is_not(void **state)
{
    (void)state;
    write_text(temporary_path("here/a.jpg"), "A");
    const char *list = write_text(temporary_path("here/list"), "a.jpg 0\ngone.jpg 1\na.jpg 1\n");
    stk_dataset *source = stk_from_path(list, NULL);
    source = stk_ds_on_bad_sample(source, STK_BAD_SKIP, NULL);
    source = stk_ds_batch(source, 3, STK_TAIL_KEEP, NULL);
    stk_iter *iter = open_iter(stk_ds_ref(source), NULL);
    stk_batch *batch = next_batch(iter);
    assert_int_equal(stk_batch_rows(batch), 2);
    assert_memory_equal(batch_data(batch, "index"), SHAPE(0, 2), 2 * sizeof(int64_t));
    stk_batch_release(batch);
    stk_iter_close(iter);

    assert_int_equal(rename(temporary_path("here"), temporary_path("unmounted")), 0);
    iter = open_iter(source, NULL);
    assert_int_equal(stk_iter_next(iter, &batch), STK_E_IO);
    assert_error(stk_iter_error(iter), STK_E_IO, "a.jpg");
    stk_iter_close(iter);
}

static void bad_list_lines_are_named(void **state)
{
    (void)state;
    write_pictures();
    assert_reads("list", "a.jpg 5\na.jpg\na.jpg 1 2\na.jpg l\na.jpg 7\n", NULL,
                 "A|5\n"
                 "!f:2 \"a.jpg\" has no label, unlike the other files\n"
                 "!f:3 \"1 2\" is several labels, and only one can be read\n"
                 "!f:4 the label \"l\" is not a whole number like the others; if it is a class, "
                 "give a class map\n"
                 "A|7\n");
}

static void text_variants_agree(void **state)
{
    (void)state;
    static const char *const variants[] = {
        "1\tA \"fine\", warm film\n0\tToo long; dull\n",
        "pos\tA \"fine\", warm film\r\n\r\nneg\tToo long; dull",
        "1\t\"A \"\"fine\"\", warm film\"\n0\tToo long; dull\n",
        "A \"fine\", warm film\t1\nToo long; dull\t0\n",
        "1,\"A \"\"fine\"\", warm film\"\n0,Too long; dull\n",
        "review,sentiment\n\"A \"\"fine\"\", warm film\",positive\nToo long; dull,negative\n",
        "label,text\n1,A \"fine\", warm film\n0,Too long; dull\n",
        "Reviews\nid;stars;text\n7;1;\"A \"\"fine\"\", warm film\"\n8;0;\"Too long; dull\"\n",
        "1 A \"fine\", warm film\n0 Too long; dull\n",
        "__label__pos A \"fine\", warm film\n__label__neg Too long; dull\n",
    };
    for (size_t at = 0; at < COUNT(variants); at++) {
        assert_reads("text", variants[at], NULL, "A \"fine\", warm film|1\nToo long; dull|0\n");
    }
}

static void bare_quotes_swallow_nothing(void **state)
{
    (void)state;
    assert_reads("text", "1\t\"Open at the start\n0\tclosed at the end\"\n", NULL,
                 "\"Open at the start|1\nclosed at the end\"|0\n");
    assert_reads("text", "1\t\"Jaws\" is good\n0\ta tab\twithin\n1\t\n0\tthe end\n", NULL,
                 "\"Jaws\" is good|1\na tab\twithin|0\n|1\nthe end|0\n");
}

static void no_text_is_taken_for_a_header(void **state)
{
    (void)state;
    assert_reads("text", "b\tso good\na\tso bad\nb\tfine\na\tpoor\nb\t10\na\tmeh\n", NULL,
                 "so good|1\nso bad|0\nfine|1\npoor|0\n10|1\nmeh|0\n");
    assert_reads("text", "l\tone of the best of them\n0\tso bad\n1\tfine\n", NULL,
                 "!f:1 the label \"l\" is not a whole number like the others; if it is a class, "
                 "give a class map\nso bad|0\nfine|1\n");
}

static void quoted_cells_may_span_lines(void **state)
{
    (void)state;
    assert_reads("text", "text,label\r\n\"one\r\n\r\ntwo, 3\",1\r\nno label\r\n# of words,0\r\n",
                 NULL,
                 "one\n\ntwo, 3|1\n!f:5 the row has 1 cell, not 2: \"no label\"\n# of words|0\n");
    assert_reads("text", "text\n\"one,\ntwo\"\nthree\n", NULL, "one,\ntwo\nthree\n");
}

static void text_columns_can_be_chosen(void **state)
{
    (void)state;
    static const char news[] = "2,Short title,A longer account of it\n1,Other title,More of it\n";
    assert_reads("text", news, NULL, "A longer account of it|2\nMore of it|1\n");
    assert_reads("text", news, STK_OPTS(stk_files_opts, .data_key = "1"),
                 "Short title|2\nOther title|1\n");
    assert_reads("text", "id,text\n1,some words\n", NULL, "some words\n");
    assert_reads("text", "1\tgood\n0\tfar too long\n",
                 STK_OPTS(stk_files_opts, .max_record_bytes = 4),
                 "good|1\n!f:2 the record has 12 bytes, and max_record_bytes is 4\n");
    assert_refused(open_content(news, STK_OPTS(stk_files_opts, .label_column = "2")), STK_E_INVALID,
                   "both sample and label");
}

static void an_unknown_header_makes_no_class(void **state)
{
    (void)state;
    char content[1024] = "Urteil\tKritik\n";
    for (int row = 0; row < 24; row++) {
        sprintf(content + strlen(content), "%s\tFilm Nummer %d\n", row % 2 ? "gut" : "mies", row);
    }
    assert_non_null(
        strstr(render(assert_classes(open_content(content, NULL), NAMES("gut", "mies"))),
               "!f:1 the label \"Urteil\" occurs only in the first row"));
    stk_dataset *dataset =
        open_content(content, STK_OPTS(stk_files_opts, .label_column = "Urteil"));
    assert_int_equal(stk_ds_length(dataset), 24);
    stk_ds_release(dataset);
}

static void each_file_can_be_a_class(void **state)
{
    (void)state;
    static const char *const names[][2] = {
        {"rt.pos", "rt.neg"},
        {"pos.txt", "neg.txt"},
        {"one/train_pos.txt", "two/train_neg.txt"},
        {"by/pos/lines.txt", "by/neg/lines.txt"},
    };
    for (size_t at = 0; at < COUNT(names); at++) {
        const char *const *paths =
            NAMES(write_text(temporary_path("%s", names[at][0]), "well, it works \n\nyes, good\n"),
                  write_text(temporary_path("%s", names[at][1]), "\"dull\n"));
        assert_string_equal(
            render(assert_classes(stk_from_files(paths, 2, NULL), NAMES("neg", "pos"))),
            "well, it works|1\nyes, good|1\n\"dull|0\n");
    }
    assert_string_equal(render(assert_note(open_content("a b c\nd e\n", NULL), "with no label")),
                        "a b c\nd e\n");
    assert_refused(open_content("---\n+++\n", NULL), STK_E_UNSUPPORTED, "not recognised");
    assert_refused(open_content("[\"a fine film\",\n\"a bad film\"]\n", NULL), STK_E_UNSUPPORTED,
                   "JSON");
}

static void each_folder_can_be_a_class(void **state)
{
    (void)state;
    write_text(temporary_path("imdb/train/pos/0_9.txt"), "good\r\nfun\r\n");
    write_text(temporary_path("imdb/train/pos/1_8.txt"), "\1\2\3\4");
    write_text(temporary_path("imdb/train/neg/0_1.TXT"), "clich\xe9");
    write_text(temporary_path("imdb/train/neg/1_1.txt"), "");
    write_text(temporary_path("imdb/train/unsup/0_0.txt"), "unrated");
    write_text(temporary_path("imdb/train/urls_pos.txt"), "addresses");
    write_text(temporary_path("imdb/train/labeledBow.feat"), "9 0:1");
    write_text(temporary_path("imdb/test/pos/0_9.txt"), "good");
    stk_dataset *dataset = stk_from_path(temporary_path("imdb/train"), NULL);
    assert_classes(assert_note(dataset, "unsup holds texts with no label"), NAMES("neg", "pos"));
    assert_non_null(stk_ds_ignored_file(dataset, 2));
    assert_null(stk_ds_ignored_file(dataset, 3));
    assert_string_equal(
        render(dataset),
        "clich\u00e9|0\n|0\ngood\nfun|1\n!1_8.txt it holds binary data, not text\n");
    assert_refused(stk_from_path(temporary_path("imdb"), NULL), STK_E_INVALID, "train and test");
    assert_string_equal(render(stk_from_path(temporary_path("imdb/train/unsup"),
                                             STK_OPTS(stk_files_opts, .format = "text"))),
                        "unrated\n");
}

static void assert_real_counts(stk_dataset *dataset, const char *format, int64_t count,
                               int64_t ones)
{
    assert_string_equal(stk_ds_format(dataset), format);
    assert_int_equal(stk_ds_length(dataset), count);
    stk_iter *iter = open_iter(stk_ds_batch(dataset, 1, STK_TAIL_KEEP, NULL), NULL);
    for (stk_batch *batch; (batch = next_batch(iter)) != NULL; stk_batch_release(batch)) {
        ones -= *(const int64_t *)batch_data(batch, "label") == 1;
    }
    stk_iter_close(iter);
    assert_int_equal(ones, 0);
}

static void real_files_are_read(void **state)
{
    (void)state;
    stk_dataset *heart = stk_from_path(real_data_path("records/heart_scale"), NULL);
    assert_int_equal(stk_ds_sparse_columns(heart), 13);
    assert_real_counts(heart, "libsvm", 270, 120);
    assert_real_counts(stk_from_path(real_data_path("photos.txt"),
                                     STK_OPTS(stk_files_opts, .root = real_data_path("photos"))),
                       "list", 200, 0);
    assert_real_counts(stk_from_path(real_data_path("text/imdb_train.tsv"), NULL), "text", 1199,
                       599);
    assert_real_counts(stk_from_path(real_data_path("text/imdb_test.tsv"), NULL), "text", 399, 199);
    const char *const *paths =
        NAMES(real_data_path("text/rt-polarity.pos"), real_data_path("text/rt-polarity.neg"));
    assert_real_counts(stk_from_files(paths, 2, NULL), "text", 10662, 5331);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libsvm_variants_agree),
        cmocka_unit_test(bad_libsvm_rows_are_named),
        cmocka_unit_test(list_variants_agree),
        cmocka_unit_test(list_names_follow_the_root),
        cmocka_unit_test(a_missing_file_is_a_bad_sample_but_a_missing_root_is_not),
        cmocka_unit_test(bad_list_lines_are_named),
        cmocka_unit_test(text_variants_agree),
        cmocka_unit_test(bare_quotes_swallow_nothing),
        cmocka_unit_test(no_text_is_taken_for_a_header),
        cmocka_unit_test(quoted_cells_may_span_lines),
        cmocka_unit_test(text_columns_can_be_chosen),
        cmocka_unit_test(an_unknown_header_makes_no_class),
        cmocka_unit_test(each_file_can_be_a_class),
        cmocka_unit_test(each_folder_can_be_a_class),
        cmocka_unit_test(real_files_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
