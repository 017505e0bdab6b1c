/* A source whose records are whole files, perhaps with labels. A record costs 16 bytes and its
 * name. The fingerprint covers the names, the labels and the sizes of a few thousand files. */
#ifndef STOKER_PIPELINE_SOURCES_FOLDER_FILE_LIST_H
#define STOKER_PIPELINE_SOURCES_FOLDER_FILE_LIST_H

#include <stoker/files.h>
#include <stoker/image.h>

#include "pipeline/source.h"
#include "pipeline/sources/common/texts.h"
#include "pipeline/sources/labels/labels.h"

enum {
    STKI_MOST_ANNOTATIONS = 16
};

typedef struct stki_file_list stki_file_list;

/* Uses `classes` and `max_record_bytes`. For `labels_are_names`, see labels.h. NULL with no
 * memory. */
stki_file_list *stki_file_list_new(const stk_files_opts *opts, bool labels_are_names);
void stki_file_list_free(stki_file_list *list);

/* The folder that later names are relative to, unless they are absolute. At first it is "",
 * the working folder. */
stk_status stki_file_list_set_root(stki_file_list *list, const char *root, stki_failure *failure);

/* Adds a record, without touching the file. `label` is NULL if there is none; either all records
 * have one or none has. After STK_E_DATA the list is unchanged, and the caller adds the place. */
stk_status stki_file_list_add(stki_file_list *list, const char *name, size_t name_length,
                              const char *label, size_t label_length, stki_failure *failure);

/* Adds a record that fails with STK_E_DATA and `cause` when it is read. */
stk_status stki_file_list_add_bad(stki_file_list *list, const char *origin, const char *cause,
                                  stki_failure *failure);

/* Each file was seen to exist, so one that is missing later is no bad sample but an error. */
void stki_file_list_mark_scanned(stki_file_list *list);

int64_t stki_file_list_count(const stki_file_list *list);

/* A record's name, which is relative to its root. It lasts until the list changes. */
const char *stki_file_list_name(const stki_file_list *list, int64_t record);

/* For the caller to add to. */
stki_texts *stki_file_list_notes(stki_file_list *list);
stki_texts *stki_file_list_warnings(stki_file_list *list);
stki_texts *stki_file_list_ignored(stki_file_list *list);
stki_labels *stki_file_list_labels(stki_file_list *list);

/* What is stored elsewhere about each image of a list, such as its mask or its boxes. */
typedef struct stki_annotations {
    void *state;
    /* Up to STKI_MOST_ANNOTATIONS, and then NULL. These follow the list's own outputs. */
    const stk_field *const *outputs;
    /* Gives them, from the output `first` on. `image` describes the file that was just read. */
    stk_status (*read)(stk_call *call, void *state, int32_t first, const stk_image_info *image);
    /* These are as in stki_source and stki_stage. */
    int64_t (*will_need)(void *state, int64_t record, stki_reads *reads);
    uint64_t (*fingerprint)(void *state);
    void (*destroy)(void *state);
    bool is_remote;
} stki_annotations;

/* Takes over `annotations->state`. */
void stki_file_list_annotate(stki_file_list *list, const stki_annotations *annotations);

/* Fails with STK_E_DATA unless `image` has the size that `what` has, as in "its mask a.png". With
 * `exif`, the image counts as turned by its orientation. */
stk_status stki_check_annotated_size(const stk_image_info *image, bool exif, const char *what,
                                     int64_t height, int64_t width, stki_failure *failure);

typedef struct stki_file_reader {
    const char *format;
    /* u8 of any length. The field `label` follows it, if there are labels. */
    const stk_field *field;
    /* Makes output 0 from the file's bytes, which are in scratch memory. If it is NULL, the file is
     * read straight into the output. */
    stk_status (*convert)(stk_call *call, const uint8_t *bytes, size_t size);
} stki_file_reader;

/* Takes over `list`, also when it fails. */
STK_USE stk_dataset *stki_ds_file_list(stki_file_list *list, const stki_file_reader *reader);

#endif
