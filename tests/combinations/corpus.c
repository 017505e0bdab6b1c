#include "tests/combinations/corpus.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include <lmdb.h>

#include "lib/base/random.h"
#include "tests/storage/data_sets.h"
#include "tests/storage/parquet_writer.h"
#include "tests/support/byte_tokens.h"
#include "tests/support/jpeg.h"

enum {
    CLASSES = 3,
    LONG_TABLE_ROWS = 300, /* over 256, where a permutation is no table */
    SIDE = 12,             /* of raw pixels */
    CIFAR_BYTES = 3072,
    LLMC_WORDS = 256,
    FILE_TOKENS = 150,
    /* Ids are below 100, apart from a few that are this. */
    RARE_ID = 999,
    /* Records whose image is no image or is cut short, and whose other parts are at fault. */
    NO_IMAGE = 11,
    CUT_IMAGE = 23,
    FAULTY = 17
};

const int file_starts[FILES + 1] = {0, 7, 19, RECORDS};

#define SHARDS(name) "'paths':['@/" name "'],'index_cache':'indexes'"
#define STREAM(name) SHARDS(name) ",'shuffle_shards':<true|false>"
#define NAMED ",'fields':['image=jpg','mask=pgm','label=cls','text=txt','score=json.score:f32']"
#define FEATURES ",'fields':['image=image','label=label','boxes=boxes:f32[]','tokens=ids:i32[]']"
#define KEYS ",'fields':['text=text','label=label','tokens=meta.ids:i32[]']"
#define LANES ",'shuffle_groups':<1..4>"

const data_set data_sets[] = {
    {"folder", IMAGES, "'paths':['@/photos']"},
    {"folder", IMAGES, "'paths':['@/photos'],'masks':'@/masks'"},
    {"list", IMAGES, "'paths':['@/list.txt']"},
    {"zip", IMAGES, "'paths':['@/photos.zip']"},
    {"coco", IMAGES, "'paths':['@/coco.json']"},
    {"coco", IMAGES, "'paths':['@/coco.json'],'fields':['image=file_name','mask=category_map']"},
    {"coco", IMAGES,
     "'paths':['@/coco.json'],'fields':['image=file_name','boxes=bbox','masks=segmentation']"},
    {"tar", IMAGES, SHARDS("{0..2}.tar") ",'data_key':'jpg'"},
    {"tar", IMAGES, SHARDS("{0..2}.tar") NAMED},
    {"tar", IMAGES, STREAM("{0..2}.tar.gz") NAMED},
    {"tar", TEXTS, STREAM("{0..2}.tar.gz") ",'data_key':'txt'"},
    {"tfrecord", IMAGES, SHARDS("{0..2}.tfrecord") FEATURES},
    {"tfrecord", IMAGES, STREAM("{0..2}.tfrecord.gz") FEATURES},
    {"tfrecord", TOKENS, SHARDS("{0..2}.tfrecord") ",'fields':['tokens=ids:i32[]']"},
    {"parquet", IMAGES, SHARDS("images.parquet") ",'fields':['image=image','label=unused']" LANES},
    {"parquet", IMAGES, SHARDS("verbatim.parquet") ",'fields':['image=image','label=unused']"},
    {"parquet", TEXTS,
     SHARDS("texts.parquet") ",'fields':['text=image:text','label=unused']" LANES},
    {"lmdb", IMAGES, "'paths':['database']"},
    {"cifar", IMAGES, "'paths':['@/batch.bin']"},
    {"idx", IMAGES, "'paths':['@/grey.idx'],'labels':'none'"},
    {"npy", IMAGES, "'paths':['@/train_images.npy']"},
    {"npz", IMAGES, "'paths':['@/arrays.npz']"},
    {"npy", NUMBERS, "'paths':['@/rows.npy'],'labels':'none'"},
    {"table", NUMBERS, "'paths':['@/long.csv']"},
    {"table", NUMBERS, "'paths':['@/raw.csv'],'raw_cells':true"},
    {"table", IMAGES,
     "'paths':['@/named.csv'],'fields':['image=path','label=kind','keypoints=x0..y1:f32']"},
    {"libsvm", NUMBERS, "'paths':['@/sparse.svm']"},
    {"text", TEXTS, "'paths':['@/lines.txt']"},
    {"jsonl", TEXTS, SHARDS("{0..2}.jsonl")},
    {"jsonl", TEXTS, STREAM("{0..2}.jsonl.gz")},
    {"jsonl", IMAGES, SHARDS("{0..2}.jsonl") ",'fields':['image=path','text=text','label=label']"},
    {"jsonl", TOKENS, SHARDS("{0..2}.jsonl") KEYS},
    {"jsonl", TOKENS, STREAM("{0..2}.jsonl.gz") KEYS},
    {"tokens", TOKENS, "'paths':['@/llmc_{0..1}.bin'],'vocab_size':<0|100>"},
    {"tokens", TOKENS, "'paths':['@/megatron/text.bin'],'vocab_size':<0|100>"},
    {0},
};

bool is_built(const char *format)
{
#ifdef STKI_WITH_ZIP
    const bool has_zip = true;
#else
    const bool has_zip = false;
#endif
    return has_zip || !(is_same(format, "zip") || is_same(format, "npz"));
}

/* ---- What the records hold ---- */

static void append_text(blob *target, const char *text)
{
    append(target, text, strlen(text));
}

#define PRINT(target, ...) append_text(target, text_of(__VA_ARGS__))

static int any_below(int record, int which, int limit)
{
    return (int)(stki_combine((uint64_t)record, (uint64_t)which) % (uint64_t)limit);
}

static int height_of(int record)
{
    return 16 + any_below(record, 1, 30);
}

static int width_of(int record)
{
    return 16 + any_below(record, 2, 30);
}

/* The classes differ in size. */
static int class_of(int record)
{
    return record % 5 % CLASSES;
}

static const char *photo_name(int record)
{
    return text_of("photos/%d/%02d.jpg", class_of(record), record);
}

static void append_photo(blob *target, int record)
{
    const jpeg_style style = {.progressive = record % 7 == 0, .restart_interval = record % 3};
    size_t size;
    uint8_t *file = make_jpeg(height_of(record), width_of(record), (uint64_t)record, &style, &size);
    append(target, record == NO_IMAGE ? NULL : file, record == CUT_IMAGE ? size - 40 : size);
    free(file);
}

static void append_noise(blob *target, int record, int count, int limit)
{
    for (int at = 0; at < count; at++) {
        append(target, &(uint8_t){(uint8_t)any_below(record, at, limit)}, 1);
    }
}

static void append_mask(blob *target, int record)
{
    int height = height_of(record) + (record == FAULTY);
    PRINT(target, "P5 %d %d 255\n", width_of(record), height);
    append_noise(target, record, height * width_of(record), CLASSES);
}

static const char *sentence_of(int record)
{
    static const char *const words[] = {"a", "ab", "cab", "the", "baa", "12"};
    const char *text = "so";
    for (int left = any_below(record, 3, 7); left > 0; left--) {
        text = text_of("%s %s", text, words[any_below(record, left, COUNT(words))]);
    }
    return text;
}

/* Some documents are empty, and some longer than a row. */
static int id_count(int record)
{
    return any_below(record, 4, record % 4 ? 7 : 30);
}

static int id_at(int record, int place)
{
    return any_below(record, place, 120) == 0 ? RARE_ID : any_below(place, record, 100);
}

/* ---- Files of images ---- */

static void write_photos(void)
{
    blob list = {0};
    blob table = {0};
    const char *names[RECORDS + 1] = {0};
    PRINT(&table, "path,kind,x0,y0,x1,y1\n");
    for (int record = 0; record < RECORDS; record++) {
        blob file = {0};
        append_photo(&file, record);
        save(&file, names[record] = photo_name(record));
        append_mask(&file, record);
        save(&file, text_of("masks/%02d.pgm", record));
        const char *listed = record == FAULTY ? "missing.jpg" : names[record];
        PRINT(&list, "%s %d\n", listed, class_of(record));
        PRINT(&table, "%s,%d,3.5,%d,9,%d.25\n", listed, class_of(record), record % 16, record % 9);
    }
    save(&list, "list.txt");
    save(&table, "named.csv");
    zip_of("photos.zip", names);
}

static void write_coco(void)
{
    blob file = {0};
    PRINT(&file, "{\"images\": [");
    for (int record = 0; record < RECORDS; record++) {
        PRINT(&file, "%s{\"id\": %d, \"file_name\": \"%s\", \"height\": %d, \"width\": %d}",
              record ? "," : "", record, photo_name(record), height_of(record), width_of(record));
    }
    PRINT(&file, "], \"annotations\": [");
    for (int object = 0; object < 2 * RECORDS; object++) {
        int x = any_below(object, 5, 10);
        int y = any_below(object, 6, 10);
        PRINT(&file,
              "%s{\"id\": %d, \"image_id\": %d, \"category_id\": %d, \"bbox\": [%d, %d, 6, 5], "
              "\"keypoints\": [%d, %d, 2, 8, 8, 1], \"segmentation\": [[%d, %d, 15, 3, 9, 15]]}",
              object ? "," : "", object, any_below(object, 7, RECORDS), 1 + object % CLASSES, x, y,
              x, y, x, y);
    }
    PRINT(&file, "]}");
    save(&file, "coco.json");
}

/* ---- Shards ---- */

static void add_member(blob *tar, int record, const char *extension, blob content)
{
    tar_member(tar, '0', text_of("%d.%s", record, extension), content.data, content.size);
    free(content.data);
}

static void append_members(blob *tar, int record)
{
    blob parts[3] = {0};
    append_photo(&parts[0], record);
    append_mask(&parts[1], record);
    append_text(&parts[2], sentence_of(record));
    add_member(tar, record, "jpg", parts[0]);
    add_member(tar, record, "pgm", parts[1]);
    add_member(tar, record, "txt", parts[2]);
    tar_files(tar, text_of("%d.cls=%d %d.json={\"%s\":%d.5}", record, class_of(record), record,
                           record == FAULTY + 1 ? "other" : "score", record));
}

static void append_example(blob *file, int record)
{
    blob features = {0};
    blob photo = {0};
    append_photo(&photo, record);
    bytes_feature(&features, "image", photo.data, photo.size);
    free(photo.data);
    integer_feature(&features, "label", class_of(record));
    const float boxes[] = {2, 3, 9, 8, 5, 4, 12.5F, 14, 6, 7, 8, 15};
    floats_feature(&features, "boxes", boxes, 4 * (size_t)(1 + record % 3), true);
    int64_t *ids = take(sizeof *ids * (size_t)(id_count(record) + 1));
    for (int place = 0; place <= id_count(record); place++) {
        ids[place] = id_at(record, place);
    }
    integers_feature(&features, "ids", ids, (size_t)id_count(record) + 1, true);
    tfrecord_example(file, &features);
    file->data[file->size - 1] ^= record == FAULTY;
}

static void append_line(blob *file, int record)
{
    PRINT(file, "{\"text\": \"%s\", \"label\": %d, \"path\": \"%s\", \"meta\": {\"ids\": [",
          sentence_of(record), class_of(record), photo_name(record));
    for (int place = 0; place < id_count(record); place++) {
        PRINT(file, "%s%d", place ? "," : "", id_at(record, place));
    }
    append_text(file, record == FAULTY || record == RECORDS - 1 ? "\n" : "]}}\n");
}

static void write_shards(const char *extension, void (*append_record)(blob *, int), size_t ending)
{
    for (int number = 0; number < FILES; number++) {
        blob file = {0};
        blob packed = {0};
        for (int record = file_starts[number]; record < file_starts[number + 1]; record++) {
            append_record(&file, record);
        }
        append(&file, NULL, ending);
        append_gzip(&packed, file.data, file.size);
        save(&file, text_of("%d.%s", number, extension));
        save(&packed, text_of("%d.%s.gz", number, extension));
    }
}

static void append_image_cell(blob *target, int column, int row)
{
    column == 0 ? append_photo(target, row) : PRINT(target, "%d", class_of(row));
}

static void append_text_cell(blob *target, int column, int row)
{
    const char *text = row == FAULTY ? "\xff is not UTF-8" : sentence_of(row);
    append_text(target, column == 0 ? text : text_of("%d", class_of(row)));
}

static void write_parquet(void)
{
    parquet_layout layout = {ROW_GROUPS, FIRST_GROUP_ROWS, .growth = 1, .page_rows = 3};
    make_parquet_of("verbatim.parquet", layout, append_image_cell);
    layout.is_compressed = true;
    make_parquet_of("images.parquet", layout, append_image_cell);
    make_parquet_of("texts.parquet", layout, append_text_cell);
}

/* ---- Arrays ---- */

static void write_database(void)
{
    MDB_env *environment;
    MDB_txn *transaction;
    MDB_dbi database;
    REQUIRE(mdb_env_create(&environment) == 0);
    REQUIRE(mdb_env_open(environment, "database", MDB_NOSUBDIR | MDB_NOSYNC, 0644) == 0);
    REQUIRE(mdb_txn_begin(environment, NULL, 0, &transaction) == 0);
    REQUIRE(mdb_dbi_open(transaction, NULL, 0, &database) == 0);
    for (int record = 0; record < RECORDS; record++) {
        /* A Datum of 3 x 6 x 7 pixels, in which each number takes one byte. */
        const uint8_t start[] = {8, 3, 16, 6, 24, 7, 40, (uint8_t)class_of(record), 34, 126};
        blob datum = {0};
        append(&datum, start, sizeof start);
        append_noise(&datum, record, start[sizeof start - 1] - (record == FAULTY), 256);
        MDB_val key = {2, text_of("%02d", record)};
        REQUIRE(mdb_put(transaction, database, &key, &(MDB_val){datum.size, datum.data}, 0) == 0);
        free(datum.data);
    }
    REQUIRE(mdb_txn_commit(transaction) == 0);
    mdb_env_close(environment);
}

static void write_arrays(void)
{
    blob images = {0};
    blob labels = {0};
    blob rows = {0};
    blob grey = {0};
    blob cifar = {0};
    start_npy(&images, "|u1", RECORDS, text_of("%d,%d,3", SIDE, SIDE));
    start_npy(&labels, "|u1", RECORDS, "");
    start_npy(&rows, "<f4", RECORDS, "2");
    append(&grey, (const uint8_t[]){0, 0, 8, 3, 0, 0, 0, RECORDS, 0, 0, 0, SIDE, 0, 0, 0, SIDE},
           16);
    for (int record = 0; record < RECORDS; record++) {
        const uint8_t label = (uint8_t)class_of(record);
        append_noise(&images, record, SIDE * SIDE * 3, 256);
        append(&labels, &label, 1);
        append(&rows, (const float[]){(float)record, record % 8 == 5 ? NAN : 2}, 2 * sizeof(float));
        append_noise(&grey, record, SIDE * SIDE, 256);
        append(&cifar, &label, 1);
        append_noise(&cifar, record, CIFAR_BYTES, 256);
    }
    save(&images, "train_images.npy");
    save(&labels, "train_labels.npy");
    save(&rows, "rows.npy");
    save(&grey, "grey.idx");
    save(&cifar, "batch.bin");
    zip_of("arrays.npz", NAMES("train_images.npy", "train_labels.npy"));
}

/* ---- Tables and tokens ---- */

static void write_tables(void)
{
    static const char *const colours[] = {"red", "green", "blue", ""};
    blob files[4] = {0};
    PRINT(&files[0], "a,b,label\n");
    for (int record = 0; record < LONG_TABLE_ROWS; record++) {
        PRINT(&files[0], "%d,%s,%d\n", any_below(record, 8, 270),
              record % 100 == FAULTY ? "what" : "4", class_of(record));
    }
    PRINT(&files[1], "a,colour,b,label\n");
    for (int record = 0; record < RECORDS; record++) {
        PRINT(&files[1], "%d.5,%s,%s,%d\n", any_below(record, 9, 50), colours[record % 4],
              record % 6 ? "7" : "NA", class_of(record));
        PRINT(&files[2], "%d %d:1.5 6:%d\n", class_of(record), 1 + record % 5, record + 1);
        PRINT(&files[3], "__label__%d %s\n", class_of(record), sentence_of(record));
    }
    save(&files[0], "long.csv");
    save(&files[1], "raw.csv");
    save(&files[2], "sparse.svm");
    save(&files[3], "lines.txt");
}

static void append_ids(blob *file, int record, int count)
{
    for (int place = 0; place < count; place++) {
        append(file, &(uint16_t){(uint16_t)id_at(record, place)}, sizeof(uint16_t));
    }
}

static void write_tokens(void)
{
    blob file = {0};
    for (int number = 0; number < 2; number++) {
        append(&file, (const int32_t[LLMC_WORDS]){20240520, 1, FILE_TOKENS},
               sizeof(int32_t[LLMC_WORDS]));
        append_ids(&file, number, FILE_TOKENS);
        save(&file, text_of("llmc_%d.bin", number));
    }
    int32_t lengths[RECORDS];
    int64_t offsets[RECORDS];
    int64_t documents[RECORDS + 1] = {0};
    for (int record = 0; record < RECORDS; record++) {
        lengths[record] = id_count(record);
        offsets[record] = (int64_t)file.size;
        documents[record + 1] = record + 1;
        append_ids(&file, record, lengths[record]);
    }
    save(&file, "megatron/text.bin");
    /* The version is 1, and 8 stands for u16. */
    append(&file, "MMIDIDX\0\0\1\0\0\0\0\0\0\0\10", 18);
    append(&file, (const int64_t[]){RECORDS, RECORDS + 1}, 2 * sizeof(int64_t));
    append(&file, lengths, sizeof lengths);
    append(&file, offsets, sizeof offsets);
    append(&file, documents, sizeof documents);
    save(&file, "megatron/text.idx");
}

static void write_tokenizer(void)
{
    json_t *root = parsed("{'pre_tokenizer': {'type': 'ByteLevel', 'add_prefix_space': false},"
                          "'model': {'type': 'BPE', 'merges': ['a b', 'a a', '1 2'],"
                          "'vocab': {'ab': 256, 'aa': 257, '12': 258}}}");
    add_byte_tokens(root);
    write_text("tokenizer.json", dumped(root));
}

int write_corpus(void **state)
{
    (void)state;
    const size_t tar_ending = 1024;
    REQUIRE(chdir(temporary_path(".")) == 0);
    write_photos();
    write_coco();
    write_shards("tar", append_members, tar_ending);
    write_shards("tfrecord", append_example, 0);
    write_shards("jsonl", append_line, 0);
    write_parquet();
    write_database();
    write_arrays();
    write_tables();
    write_tokens();
    write_tokenizer();
    clear_scratch();
    return 0;
}
