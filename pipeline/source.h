/* How a source is described to the pipeline. */
#ifndef STOKER_PIPELINE_SOURCE_H
#define STOKER_PIPELINE_SOURCE_H

#include <stoker/files.h>

#include "lib/storage/file.h"
#include "pipeline/stage.h"

/* With `raw_cells`: a table's cells that are not numbers, with a NUL between them. */
#define STKI_WORDS_FIELD "words"

/* A place in a stream, in its own terms, such as a file's number and a record's number within it.
 * Saved states hold it, so its meaning may never change. It is not trusted when it comes back. */
typedef struct stki_stream_place {
    uint64_t words[2];
} stki_stream_place;

/* Records that come only in sequence. Calls on one reader never overlap. */
typedef struct stki_stream_ops {
    /* Starts a pass. One that cannot start again, such as a pipe's, fails and says so. No call
     * on the reader may go on waiting once `cancel` is set. */
    stk_status (*open)(void *state, const stki_cancel *cancel, void **reader,
                       stki_failure *failure);
    /* Follows `open`, for records that depend on the seed and the pass. May be NULL. */
    stk_status (*begin)(void *state, void *reader, uint64_t seed, uint64_t pass,
                        stki_failure *failure);
    /* Gives every output, never as a view of the reader's memory; or STK_END. It runs serially, so
     * leave heavy parsing to a stage. After STK_E_DATA the next call goes on with the following
     * record, or gives STK_END; any other error ends the iteration. */
    stk_status (*next)(stk_call *call, void *state, void *reader);
    void (*close)(void *state, void *reader);
    /* Both NULL if the position cannot be saved. `tell` runs for every record. `seek` runs only on
     * a reader that was just opened. */
    stki_stream_place (*tell)(void *state, void *reader);
    stk_status (*seek)(void *state, void *reader, stki_stream_place place, stki_failure *failure);
    /* In their place, for a stream of `stki_source.length` records in an order that follows `key`.
     * `go_to` moves a reader that was just opened to a position in that order. `record` gives the
     * number, in the stored order, of the record that `next` gives next. */
    stk_status (*go_to)(void *state, void *reader, uint64_t key, int64_t position,
                        stki_failure *failure);
    int64_t (*record)(void *state, void *reader);
} stki_stream_ops;

/* Records that are cheap only if those of a group are read at about the same time. */
typedef struct stki_record_groups {
    /* The first record of each group, and then the number of all. No group is empty. */
    const int64_t *starts;
    int64_t count;
    /* How many of them a shuffle has in use at once. */
    int64_t lanes;
} stki_record_groups;

typedef struct stki_source {
    /* Reads record stk_call_record(), in parallel. It has no inputs, `kind` is the format's name,
     * and `name` is "read". The pipeline adds the field `index`. A stream leaves `run` NULL. */
    stki_stage stage;
    /* The number of records. Ignored for a stream that has no `go_to`. */
    int64_t length;
    const stki_stream_ops *stream;

    /* The rest may be NULL or zero. Pointers must last as long as `stage.state`. */

    /* Names a record for an error: its path, or its file and key or line. A stream calls
     * stki_call_set_origin() instead. */
    void (*describe)(void *state, int64_t record, char *text, size_t size);
    /* Identifies the data, with fingerprint.h. It runs only when state is saved or loaded. Leave
     * out the folder's own path and file times: a copy on another machine is the same data set. */
    uint64_t (*fingerprint)(void *state);
    /* The field `label` of a record, without reading the sample; negative if it has none. */
    int64_t (*label_of)(void *state, int64_t record);
    /* Asks for all that `run` will read of a record, with stki_file_request() or the like, and
     * gives about its size. It runs in parallel, and must not wait. */
    int64_t (*will_need)(void *state, int64_t record, stki_reads *reads);
    /* With these, `shuffle` goes by groups. They may follow only from the data and the options. */
    stki_record_groups groups;
    /* The shared room without which a shuffle makes it unpack records again, over all lanes, and
     * what each rank should have besides. */
    int64_t shuffle_bytes;
    int64_t spare_bytes;
    /* Fails if a file that it has mapped has shrunk. */
    stk_status (*check_files)(void *state, stki_failure *failure);
    /* Records that are read in sequence are fetched ahead even without `will_need`. */
    bool reads_scans_ahead;
    /* Some of its files are, by stki_is_remote(). Workers then take a record only once all that
     * `will_need` asked for has arrived. */
    bool is_remote;
    /* Its records are yet to be parsed, by a stage that its builder has put on top of it. To users
     * the two are one source. */
    bool is_raw;
    const stk_classes *classes;
    const char *const *notes;
    int64_t note_count;
    /* Guesses that have a rival; sources/common/rivals.h has their wording. */
    const char *const *warnings;
    int64_t warning_count;
    /* The members, features or columns that are not delivered. */
    const char *const *unused_keys;
    int64_t unused_key_count;
    const char *const *ignored_files;
    int64_t ignored_file_count;
    /* Those that it reads beside the paths that it was opened with, such as labels. */
    const char *const *files;
    int64_t file_count;
    /* `describe` gives a record's path. */
    bool records_are_files;
    const char *const *column_names;
    int64_t column_name_count;
    /* The same for the cells of STKI_WORDS_FIELD. */
    const char *const *word_names;
    int64_t word_name_count;
    /* The width of sparse rows. */
    int64_t sparse_columns;
    /* Leave it zero: stki_ds_settle() fills it in. */
    stk_files_opts settled;
} stki_source;

/* Takes over `source->stage.state`, also when it fails. */
STK_USE stk_dataset *stki_ds_source(const stki_source *source);

/* The leftmost source beneath `dataset`, or NULL if that is NULL or has failed. */
const stki_source *stki_ds_first_source(const stk_dataset *dataset);

/* For every read that `run` makes, so that it finds what was read ahead and can be cancelled. */
stki_reads stki_call_reads(const stk_call *call);

/* For stki_watch_check(): the start of this task, or earlier if looking at `files` would cost more
 * than a small share of the time. */
int64_t stki_call_watch_since(const stk_call *call, int64_t files);

/* Names the record that a stream's `next` is reading, for this and every later stage's errors. */
void stki_call_set_origin(stk_call *call, const char *format, ...) STKI_PRINTF(2, 3);

#endif
