/* Pairs of features that are easy to get wrong together, each in its smallest pipeline. */
#include "tests/combinations/corpus.h"
#include "tests/combinations/library.h"
#include "tests/storage/far.h"

#define FILES_AT(path, parameters) "{'stage':'files','paths':['@/" path "']" parameters "}"
#define BATCH(size) "{'stage':'batch','size':" #size "}"
#define ONLY_INDEX "{'stage':'select','names':['index']}"

static stk_dataset *build(const char *stages, int way)
{
    return build_stages(NULL, parsed(text_of("[%s]", stages)), way);
}

/* Reads `head` batches of `first`, and the rest from `second`. Releases both. */
static const char *deliveries(stk_dataset *first, int head, stk_dataset *second)
{
    const stk_iter_opts opts = {.threads = 2};
    transcript all = {0};
    reader *before = open_reader(first, opts);
    REQUIRE(read_lines(before, head, &all));
    reader *after = open_reader(second, resuming(before, opts));
    read_lines(after, MOST_LINES, &all);
    REQUIRE(all.has_ended && all.batches > 0);
    close_reader(before);
    close_reader(after);
    stk_ds_release(first);
    stk_ds_release(second);
    const char *text = "";
    for (int line = 0; line < all.count; line++) {
        text = text_of("%s%s\n", text, all.lines[line]);
    }
    return text;
}

static const char *all_of(const char *stages, int way)
{
    return deliveries(build(stages, way), 0, build(stages, way));
}

static void a_shuffle_after_zip_ignores_the_groups_of_a_side(void **state)
{
    (void)state;
#define ZIPPED(groups)                                                                             \
    FILES_AT("images.parquet", ",'fields':['label=unused'],'shuffle_groups':" #groups)             \
    ",{'stage':'take','count':10},{'stage':'zip','second':[" FILES_AT(                             \
        "rows.npy",                                                                                \
        ",'labels':'none'") ",{'stage':'take','count':10}]},{'stage':'shuffle'}," BATCH(10)
    assert_string_equal(all_of(ZIPPED(2), 0), all_of(ZIPPED(0), 0));
    stk_dataset *zipped = build(ZIPPED(2), 0);
    assert_non_null(strstr(stk_ds_warning(zipped, 0), "from all over"));
    stk_ds_release(zipped);
}

#define VIEW_OF(field)                                                                             \
    FILES_AT("batch.bin", "")                                                                      \
    ",{'stage':'view','to':'copy'},{'stage':'invert'},{'stage':'view','field':'" field             \
    "','to':'v'},"                                                                                 \
    "{'stage':'cache','budget':99999},{'stage':'random_flip','field':'v'}," BATCH(8)

static void a_cache_after_a_view_leaves_the_state_alone(void **state)
{
    (void)state;
    assert_string_equal(deliveries(build(VIEW_OF("image"), CACHED), 1, build(VIEW_OF("image"), 0)),
                        all_of(VIEW_OF("image"), 0));

    /* What the view is of still counts. */
    stk_dataset *datasets[] = {build(VIEW_OF("image"), 0), build(VIEW_OF("copy"), 0)};
    reader *first = open_reader(datasets[0], (stk_iter_opts){0});
    reader *second = open_reader(datasets[1], resuming(first, (stk_iter_opts){0}));
    assert_error(stk_iter_error(second->iter), STK_E_STATE, "other stages or settings");
    close_reader(first);
    close_reader(second);
    stk_ds_release(datasets[0]);
    stk_ds_release(datasets[1]);
}

static void the_remote_files_that_a_table_names_are_read_ahead(void **state)
{
    (void)state;
    const char *rows = "path\n";
    for (int record = 0; record < RECORDS; record++) {
        rows = text_of("%s%s/masks/%02d.pgm\n", rows, far_path("."), record);
    }
    write_text("far.csv", rows);
    const char *const tables[] = {"'@/named.csv'", "'named.csv','root':'@'", "'far.csv'"};
    for (size_t index = 0; index < COUNT(tables); index++) {
        const char *stages = text_of(
            "{'stage':'files','fields':['image=path'],'paths':%s},{'stage':'take','count':9}"
            "," ONLY_INDEX "," BATCH(3),
            tables[index]);
        stk_dataset *datasets[] = {build(stages, REMOTE), build(stages, REMOTE)};
        far_reset(1);
        deliveries(datasets[0], 0, datasets[1]);
        assert_true(far.requests >= 9);
        assert_int_equal(far.waited_for, 0);
    }
    far_reset(0);
}

static void remote_documents_join_a_source_that_reads_ahead(void **state)
{
    (void)state;
    const char *stages =
        FILES_AT("megatron/text.bin", "") "," ONLY_INDEX ",{'stage':'concat','second':[" FILES_AT(
            "0.jsonl", "") "," ONLY_INDEX "]}," BATCH(8);
    assert_string_equal(all_of(stages, REMOTE), all_of(stages, 0));
}

static void a_replaced_document_is_reported_once_across_a_resume(void **state)
{
    (void)state;
    const char *stages = FILES_AT(
        "1.jsonl",
        ",'fields':['tokens=meta.ids:i32[]']") ",{'stage':'skip','count':9},{'stage':'on_bad_"
                                               "sample','policy':'replace'},"
                                               "{'stage':'pack','length':1,'end_token':7}," BATCH(
                                                   1);
    const char *expected = all_of(stages, 0);
    assert_non_null(strstr(expected, "bad 10;"));
    int head = 0;
    for (const char *line = strchr(expected, '\n'); line[1]; line = strchr(line + 1, '\n')) {
        assert_string_equal(deliveries(build(stages, 0), ++head, build(stages, 0)), expected);
    }
}

static void a_cache_of_whole_images_shows_no_further_fault(void **state)
{
    (void)state;
    /* The file that is no image is the last, and lies in the tail. */
    const char *stages =
        FILES_AT("{0..1}.tar", ",'data_key':'jpg'") ",{'stage':'take','count':12},{'stage':'on_bad_"
                                                    "sample','policy':'skip'},"
                                                    "{'stage':'decode_random_crop','height':8,'"
                                                    "width':8,'cache_bytes':999999},"
                                                    "{'stage':'batch','size':5,'tail':'drop'}";
    assert_string_equal(all_of(stages, CACHED), all_of(stages, 0));
}

static int clear(void **state)
{
    (void)state;
    clear_scratch();
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shuffle_after_zip_ignores_the_groups_of_a_side),
        cmocka_unit_test(a_cache_after_a_view_leaves_the_state_alone),
        cmocka_unit_test(the_remote_files_that_a_table_names_are_read_ahead),
        cmocka_unit_test(remote_documents_join_a_source_that_reads_ahead),
        cmocka_unit_test(a_replaced_document_is_reported_once_across_a_resume),
        cmocka_unit_test(a_cache_of_whole_images_shows_no_further_fault),
    };
    return cmocka_run_group_tests(tests, write_corpus, clear);
}
