/* Named fields in tables, lists and text. */
#include "tests/fields/checks.h"

static const char passengers[] = "Id,Name,Age,Fare,Deck,Survived\n"
                                 "1,\"Brown, Ada \",22,7.25,b|c,no\n"
                                 "2,Lee,38,71.5,,yes\n";

static const char *sheet(const char *content)
{
    return write_text(temporary_path("f"), content);
}

static void columns_go_by_name_or_number(void **state)
{
    (void)state;
    const char *path = sheet(passengers);
    stk_dataset *dataset = OPEN_FIELDS(path, "data=Fare,Age:f32", "label=Survived");
    assert_field(dataset, "data", STK_F32, 1, 2, STK_CONTENT_PLAIN);
    assert_string_equal(stk_ds_format(dataset), "table");
    assert_renders(assert_classes(dataset, NAMES("no", "yes")), "7.25 22|0\n71.5 38|1\n");
    assert_renders(OPEN_FIELDS(path, "text=Name", "x=Age..Fare,0:f64", "id=0:i64", "raw=5:bytes"),
                   "Brown, Ada |22 7.25 1|1|no\nLee|38 71.5 2|2|yes\n");
    assert_renders(assert_note(OPEN_FIELDS(path, "a=Age", "n=Name"), "\"a\" has no type"),
                   "22|Brown, Ada \n38|Lee\n");
    assert_renders(through_json(OPEN_FIELDS(path, "x=Age,Id:i32", "y=Deck:multi")),
                   "22 1|1 1\n38 2|0 0\n");
    assert_renders(OPEN_FIELDS(sheet("1,2,3\n4,5,6\n"), "x=1..2:i32", "label=0"), "2 3|1\n5 6|4\n");
    assert_renders(OPEN_FIELDS(sheet("id,2019,0\n1,2,3\n"), "x=2019,0:i32"), "2 3\n");
}

static void a_file_of_one_column_is_text(void **state)
{
    (void)state;
    assert_renders(OPEN_FIELDS(sheet("the first\nand the last\n"), "text=0"),
                   "the first\nand the last\n");
    assert_renders(OPEN_FIELDS(sheet("review\n\"good, or so\"\nbad\n"), "text=review"),
                   "good, or so\nbad\n");
    stk_dataset *split = OPEN_FIELDS(sheet("a dog, running\na cat, asleep\n"), "text=0");
    assert_renders(assert_note(split, "split into 2 columns"), "a dog\na cat\n");
}

static void cells_name_files(void **state)
{
    (void)state;
    write_text(temporary_path("in/a.jpg"), "A");
    write_text(temporary_path("in/a.png"), "M");
    blob array = {0};
    save(npy_of(&array, "3,", 3), "in/a.npy");
    const char *path = write_text(temporary_path("in/train.csv"),
                                  "path,seg,vector,healthy,rust,scab\na.jpg,a.png,a.npy,0,1,0.5\n"
                                  "a.jpg,gone.png,a.npy,1,0,0\n");
    const char *const *fields =
        NAMES("image=path", "mask=seg", "v=vector:npy", "target=healthy..scab:f32");
    stk_dataset *dataset = OPEN(path, .fields = fields);
    assert_field(dataset, "mask", STK_U8, 1, STK_DIM_ANY, STK_CONTENT_ENCODED_MASK);
    assert_field(dataset, "v", STK_I32, 1, 3, STK_CONTENT_PLAIN);
    assert_shows(dataset, "A|M|1 2 3|0 1 0.5\n!train.csv:3 field \"mask\": ");
    far_reset(0);
    assert_shows(OPEN(far_path(path), .fields = fields), "A|M|1 2 3|0 1 0.5\n!train.csv:3");
    assert_renders(OPEN(sheet("a.jpg 3\n"), .root = temporary_path("in"),
                        .fields = NAMES("image=0", "weight=1:f32")),
                   "A|3\n");
}

static void a_row_that_lacks_a_field_is_bad(void **state)
{
    (void)state;
    const char *path = sheet("a,b,kind\n1,2,x\n3,,y\n4,5,\n6,7.5,x\n8,9,y\n");
    assert_renders(OPEN_FIELDS(path, "data=a,b:i32", "label=kind"),
                   "1 2|0\n"
                   "!f:3 field \"data\": column 1 (\"b\") is empty\n"
                   "!f:4 field \"label\": the label is empty\n"
                   "!f:5 field \"data\": \"7.5\" in column 1 (\"b\") does not fit the type\n"
                   "8 9|1\n");
}

static void mistakes_are_refused_with_what_there_is(void **state)
{
    (void)state;
    const char *path = sheet(passengers);
    assert_refused(OPEN_FIELDS(path, "x=Age,Fair:f32"), STK_E_INVALID, "Survived");
    assert_refused(OPEN_FIELDS(path, "x=Age,Fair:f32"), STK_E_INVALID, "field \"x\"");
    assert_refused(OPEN_FIELDS(path, "x=6"), STK_E_INVALID, "field \"x\"");
    assert_refused(OPEN_FIELDS(path, "x=Fare..Age"), STK_E_INVALID, "comes after");
    assert_refused(OPEN_FIELDS(path, "text=Name,Deck"), STK_E_INVALID, "has several columns");
}

static void text_is_utf8_or_as_named(void **state)
{
    (void)state;
    const char *path = sheet("text,n\ncaf\xe9,1\n");
    assert_shows(OPEN_FIELDS(path, "text=text"), "name it with `encoding`");
    assert_renders(OPEN(path, .fields = NAMES("text=text"), .encoding = "cp1252"), "caf\xc3\xa9\n");

    /* In the other file's encoding, this one would be misread without a word. */
    stk_dataset *train = OPEN(path, .fields = NAMES("text=text"), .encoding = "cp1252");
    assert_renders(OPEN(sheet("text,n\ncaf\xc3\xa9,1\n"), LIKE(train)), "caf\xc3\xa9\n");
    stk_ds_release(train);
    assert_renders(OPEN_FIELDS(sheet("\xef\xbb\xbfx,n\r\nb,1\r\n"), "text=x", "n=n"), "b|1\n");

    static const char wide[] = "\xff\xfex\0,\0n\0\n\0\xe9\0,\0\x31\0\n";
    path = write_file(temporary_path("f"), wide, sizeof wide);
    assert_refused(OPEN_FIELDS(path, "text=x"), STK_E_DATA, "if it is UTF-16LE, say so");
    assert_renders(OPEN(path, .fields = NAMES("text=x"), .encoding = "UTF-16LE"), "\xc3\xa9\n");
}

static void validation_data_is_read_by_the_training_header(void **state)
{
    (void)state;
    stk_dataset *train = OPEN_FIELDS(sheet(passengers), "data=2..3:f32", "label=Survived");
    const char *moved = sheet("Survived,Fare,Id,Age\nyes,8,3,40\n");
    assert_renders(OPEN(moved, LIKE(train)), "40 8|1\n");
    assert_renders(through_json(OPEN(moved, LIKE(train))), "40 8|1\n");
    assert_renders(OPEN(moved, LIKE(train), .fields = NAMES("data=2..3:f32", "label=Survived")),
                   "40 8|1\n");
    assert_refused(OPEN(sheet("Survived,Age\nyes,40\n"), LIKE(train)), STK_E_DATA, "Fare");
    stk_ds_release(train);
}

static void state_belongs_to_the_fields(void **state)
{
    (void)state;
    const char *path = sheet(passengers);
    assert_resumes(OPEN_FIELDS(path, "text=Survived", "label=Id"), "no=1 yes=2 ");
    assert_true(shares_state(OPEN_FIELDS(path, "x=Age"), through_json(OPEN_FIELDS(path, "x=Age"))));
    assert_false(shares_state(OPEN_FIELDS(path, "x=Age"), OPEN_FIELDS(path, "x=Fare")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_go_by_name_or_number),
        cmocka_unit_test(a_file_of_one_column_is_text),
        cmocka_unit_test(cells_name_files),
        cmocka_unit_test(a_row_that_lacks_a_field_is_bad),
        cmocka_unit_test(mistakes_are_refused_with_what_there_is),
        cmocka_unit_test(text_is_utf8_or_as_named),
        cmocka_unit_test(validation_data_is_read_by_the_training_header),
        cmocka_unit_test(state_belongs_to_the_fields),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
