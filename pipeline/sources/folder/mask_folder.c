#include "pipeline/sources/folder/mask_folder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arith.h"
#include "lib/base/grow.h"
#include "lib/storage/folder.h"
#include "lib/text/string_table.h"
#include "pipeline/fingerprint.h"
#include "pipeline/stages/decode/probe.h"

enum {
    NO_MASK = -1,
    FINGERPRINTED_SIZES = 2048,
    PATH_ROOM = 3 * PATH_MAX
};

/* All the files of one stem. Only a stem with one file and one image makes a sound pair. */
typedef struct mask_entry {
    const char *name;
    const char *rival; /* a second file, or NULL */
    int64_t images;
} mask_entry;

typedef struct mask_folder {
    stki_arena arena;
    /* Both end with a slash. The first is as it was given, and the second outlasts a chdir(). */
    const char *shown;
    const char *root;
    /* By the name beneath the folder, without its extension. */
    stki_string_table stems;
    mask_entry *entries;
    size_t capacity;
    /* For each record, its place in `entries`. */
    int32_t *chosen;
    int64_t count;
    int64_t max_bytes;
    bool exif;
} mask_folder;

static const stk_field mask_field = {
    .struct_size = sizeof(stk_field),
    .name = "mask",
    .shape = (const int64_t[]){STK_DIM_ANY},
    .ndim = 1,
    .dtype = STK_U8,
    .content = STK_CONTENT_ENCODED_MASK,
};

/* ---- Reading ---- */

static bool find_path(const mask_folder *masks, int64_t record, char path[PATH_ROOM])
{
    int32_t id = masks->chosen[record];
    if (id != NO_MASK) {
        snprintf(path, PATH_ROOM, "%s%s", masks->root, masks->entries[id].name);
    }
    return id != NO_MASK;
}

static stk_status check_pair(const mask_folder *masks, int32_t id, stki_failure *failure)
{
    if (id == NO_MASK) {
        return stki_fail(failure, STK_E_DATA, "%s has no mask of the same stem", masks->shown);
    }
    const mask_entry *entry = &masks->entries[id];
    if (entry->rival) {
        return stki_fail(failure, STK_E_DATA, "either %s or %s in %s could be its mask",
                         entry->name, entry->rival, masks->shown);
    }
    if (entry->images > 1) {
        return stki_fail(failure, STK_E_DATA, "%" PRId64 " images have the stem of the mask %s%s",
                         entry->images, masks->shown, entry->name);
    }
    return STK_OK;
}

static stk_status read_content(stk_call *call, const mask_folder *masks, const stki_file *file,
                               int32_t output, stk_image_info *info)
{
    stki_failure *failure = stki_call_failure(call);
    const stki_reads reads = stki_call_reads(call);
    int64_t size = file->info.size;
    if (size > masks->max_bytes) {
        return stki_fail(failure, STK_E_DATA,
                         "%s has %" PRId64 " bytes, and max_record_bytes is %" PRId64, file->name,
                         size, masks->max_bytes);
    }
    void *bytes = stk_call_output(call, output, &size);
    if (!bytes) {
        return STK_E_NOMEM;
    }
    STKI_TRY(stki_file_read(file, bytes, (size_t)size, 0, &reads, failure));
    stk_status status = stki_image_probe(bytes, (size_t)size, info, failure);
    return status == STK_OK ? STK_OK
                            : stki_fail(failure, status, "%s: %s", file->name, failure->cause);
}

static stk_status read_mask(stk_call *call, void *state, int32_t output,
                            const stk_image_info *image)
{
    const mask_folder *masks = state;
    stki_failure *failure = stki_call_failure(call);
    int32_t id = masks->chosen[stk_call_record(call)];
    STKI_TRY(check_pair(masks, id, failure));
    char path[PATH_ROOM];
    char name[PATH_ROOM];
    find_path(masks, stk_call_record(call), path);
    snprintf(name, sizeof name, "its mask %s%s", masks->shown, masks->entries[id].name);
    const stki_reads reads = stki_call_reads(call);
    stki_file file;
    STKI_TRY(stki_file_open(&file, path, name, &reads, failure));
    stk_image_info mask = {.struct_size = sizeof mask};
    stk_status status = read_content(call, masks, &file, output, &mask);
    stki_file_close(&file);
    STKI_TRY(status);
    return stki_check_annotated_size(image, masks->exif, name, mask.height, mask.width, failure);
}

static int64_t will_need(void *state, int64_t record, stki_reads *reads)
{
    const mask_folder *masks = state;
    char path[PATH_ROOM];
    return find_path(masks, record, path) ? stki_path_request(path, masks->max_bytes, reads) : 0;
}

static uint64_t fingerprint(void *state)
{
    const mask_folder *masks = state;
    uint64_t hash = masks->exif;
    int64_t spacing = stki_divide_up(masks->count, FINGERPRINTED_SIZES);
    for (int64_t record = 0; record < masks->count; record++) {
        int32_t id = masks->chosen[record];
        hash = stki_combine_text(hash, id == NO_MASK ? "" : masks->entries[id].name);
        char path[PATH_ROOM];
        stki_file_info info;
        stki_failure unheeded;
        if (record % spacing == 0 && find_path(masks, record, path) &&
            stki_stat(path, &info, &unheeded) == STK_OK) {
            hash = stki_combine(hash, (uint64_t)info.size);
        }
    }
    return hash;
}

static void destroy(void *state)
{
    mask_folder *masks = state;
    stki_string_table_free(&masks->stems);
    stki_arena_free(&masks->arena);
    free(masks->entries);
    free(masks);
}

/* ---- Pairing ---- */

static stki_span without_extension(const char *name)
{
    const char *dot = strrchr(stki_path_name(name), '.');
    return (stki_span){name, dot ? (size_t)(dot - name) : strlen(name)};
}

static stk_status visit_mask(void *user, const char *name, stki_entry_kind kind,
                             stki_failure *failure)
{
    mask_folder *masks = user;
    if (kind != STKI_ENTRY_FILE || !stki_has_image_extension(name)) {
        return STK_OK;
    }
    int32_t count_before = masks->stems.count;
    const char *kept = stki_arena_text(&masks->arena, name);
    if (!kept || !STKI_RESERVE(masks->entries, masks->capacity, count_before + 1)) {
        return stki_fail_memory(failure);
    }
    int32_t id;
    STKI_TRY(stki_string_table_add(&masks->stems, without_extension(name), &id, failure));
    if (id == count_before) {
        masks->entries[id] = (mask_entry){.name = kept};
    } else {
        masks->entries[id].rival = kept;
    }
    return STK_OK;
}

/* The masks may have the images' sub-folders, or lie directly in their folder. */
static int32_t find_mask(const mask_folder *masks, const char *image)
{
    int32_t id = stki_string_table_find(&masks->stems, without_extension(image));
    return id >= 0
               ? id
               : stki_string_table_find(&masks->stems, without_extension(stki_path_name(image)));
}

static stk_status pair_images(mask_folder *masks, const stki_file_list *list, stki_texts *warnings,
                              stki_failure *failure)
{
    int64_t lacking = 0;
    const char *first = NULL;
    for (int64_t record = 0; record < masks->count; record++) {
        const char *image = stki_file_list_name(list, record);
        int32_t id = masks->chosen[record] = find_mask(masks, image);
        if (id != NO_MASK) {
            masks->entries[id].images++;
        } else if (lacking++ == 0) {
            first = image;
        }
    }
    if (lacking == masks->count) {
        return stki_fail(failure, STK_E_DATA,
                         "no mask in %s has the stem of an image: there are images such as %s, and "
                         "masks such as %s",
                         masks->shown, first, masks->entries[0].name);
    }
    return lacking == 0
               ? STK_OK
               : stki_texts_add(warnings, failure,
                                "images with no mask in %s, which are bad samples: %" PRId64
                                " of %" PRId64 ", such as %s",
                                masks->shown, lacking, masks->count, first);
}

static stk_status list_unused(const mask_folder *masks, stki_file_list *list, stki_texts *warnings,
                              stki_failure *failure)
{
    int64_t unused = 0;
    const char *first = NULL;
    for (int32_t id = 0; id < masks->stems.count; id++) {
        const mask_entry *entry = &masks->entries[id];
        if (entry->images == 0) {
            first = unused++ == 0 ? entry->name : first;
            STKI_TRY(stki_texts_add(stki_file_list_ignored(list), failure, "%s%s", masks->shown,
                                    entry->name));
        }
    }
    return unused == 0
               ? STK_OK
               : stki_texts_add(warnings, failure,
                                "masks in %s that belong to no image: %" PRId64 ", such as %s",
                                masks->shown, unused, first);
}

/* The masks would be taken for images as well, and each would be its own mask. */
static stk_status check_apart(const char *images, const char *masks, stki_failure *failure)
{
    char rooms[2][PATH_MAX];
    const char *outer = stki_path_resolve(images, rooms[0]);
    const char *inner = stki_path_resolve(masks, rooms[1]);
    size_t length = strlen(outer) - !*stki_path_separator(outer);
    if (strncmp(outer, inner, length) == 0 && (!inner[length] || inner[length] == '/')) {
        return stki_fail(failure, STK_E_INVALID,
                         "the masks in %s lie among the images in %s; pass a folder that holds "
                         "only the images",
                         masks, images);
    }
    return STK_OK;
}

static stk_status list_masks(mask_folder *masks, const char *folder, stki_failure *failure)
{
    char working_folder[PATH_MAX] = "";
    if (!stki_path_is_absolute(folder)) {
        stki_working_folder(working_folder);
    }
    const char *slash = stki_path_separator(folder);
    masks->shown = stki_arena_format(&masks->arena, "%s%s", folder, slash);
    masks->root = stki_arena_format(&masks->arena, "%s%s%s", working_folder, folder, slash);
    masks->chosen = stki_arena_zeroed(&masks->arena, (size_t)masks->count, sizeof *masks->chosen);
    if (!masks->shown || !masks->root || !masks->chosen) {
        return stki_fail_memory(failure);
    }
    STKI_TRY(stki_folder_walk(folder, visit_mask, masks, failure));
    return masks->stems.count > 0
               ? STK_OK
               : stki_fail(failure, STK_E_DATA, "%s holds no masks, such as .png files", folder);
}

stk_status stki_add_mask_folder(stki_file_list *list, const char *const *paths, int64_t count,
                                const stk_files_opts *opts, stki_texts *warnings,
                                stki_failure *failure)
{
    static const stk_field *const outputs[] = {&mask_field, NULL};
    for (int64_t index = 0; index < count; index++) {
        STKI_TRY(check_apart(paths[index], opts->masks, failure));
    }
    mask_folder *masks = malloc(sizeof *masks);
    if (!masks) {
        return stki_fail_memory(failure);
    }
    *masks = (mask_folder){.count = stki_file_list_count(list),
                           .max_bytes = opts->max_record_bytes,
                           .exif = opts->exif};
    stki_file_list_annotate(list,
                            &(stki_annotations){masks, outputs, read_mask, will_need, fingerprint,
                                                destroy, stki_is_remote(opts->masks)});
    STKI_TRY(list_masks(masks, opts->masks, failure));
    STKI_TRY(pair_images(masks, list, warnings, failure));
    return list_unused(masks, list, warnings, failure);
}
