/* Files on any storage: reading ranges of them, and replacing them whole. */
#ifndef STOKER_LIB_STORAGE_FILE_H
#define STOKER_LIB_STORAGE_FILE_H

#include <sys/uio.h>

#include "lib/storage/cancel.h"
#include "lib/storage/path.h"

enum {
    STKI_NO_HANDLE = -1
};

/* Any number of threads may read one. A copy is as good, until either is closed. */
typedef struct stki_file {
    const struct stki_storage *storage;
    /* Both are borrowed. Messages use the name. */
    const char *path;
    const char *name;
    /* As it was when it was opened. */
    stki_file_info info;
    int handle;
} stki_file;

/* The reads of one record. Opening and reading take NULL for none. */
typedef struct stki_reads {
    const stki_cancel *cancel;
    /* What stki_file_request() wants fetched. Once these have finished, they answer the calls
     * that they cover, also with their failures. */
    struct stki_fetch *fetches;
} stki_reads;

/* "-" is standard input. It never waits for a pipe's writer. After a failure the file is closed. */
stk_status stki_file_open(stki_file *file, const char *path, const char *name,
                          const stki_reads *reads, stki_failure *failure);

/* Gives up the handle; a zeroed file has none. The file can still be read: each read then opens it
 * anew, and fails if it has changed. */
void stki_file_close(stki_file *file);

/* For a file that is needed for long: closes it, unless handles are plentiful. */
void stki_file_keep(stki_file *file);

/* Fails unless `now` describes the file as it was opened. */
stk_status stki_file_check_unchanged(const stki_file *file, const stki_file_info *now,
                                     stki_failure *failure);

typedef struct stki_range {
    int64_t offset;
    size_t size;
    void *buffer;
} stki_range;

/* Reads the ranges, which may overlap, and sorts them by offset. Those that lie near each other
 * take one request. A file that ends too soon has changed under us: that is STK_E_IO. */
stk_status stki_file_read_ranges(const stki_file *file, stki_range *ranges, size_t count,
                                 const stki_reads *reads, stki_failure *failure);

static inline stk_status stki_file_read(const stki_file *file, void *buffer, size_t size,
                                        int64_t offset, const stki_reads *reads,
                                        stki_failure *failure)
{
    return stki_file_read_ranges(file, &(stki_range){offset, size, buffer}, 1, reads, failure);
}

/* Says that these ranges will be read soon, and gives the bytes in them; their buffers are not
 * used. A storage that is at hand is advised. For any other, fetches are added to `reads`, and the
 * caller submits and frees them. Failures are left for the read to find. */
int64_t stki_file_request(const stki_file *file, stki_range *ranges, size_t count,
                          stki_reads *reads);

/* The same for all of a file that is not open yet, unless it has more than `limit` bytes. It gives
 * 0 if it would have to wait to learn the size. */
int64_t stki_path_request(const char *path, int64_t limit, stki_reads *reads);

typedef enum stki_write_mode {
    /* A link is followed. A writer that is killed may leave its draft behind. */
    STKI_WRITE_PLAIN,
    /* The same, and missing folders are made. */
    STKI_WRITE_WITH_FOLDERS,
    /* For a large file that is written again and again. The draft is always PATH.part, so killed
     * writers do not fill the disk. A link is replaced, and the result outlasts a loss of power. */
    STKI_WRITE_CHECKPOINT
} stki_write_mode;

/* Afterwards `path` holds all the parts or is unchanged, even if the process is killed. Messages
 * call it `name`. */
stk_status stki_write_parts(const char *path, const char *name, const struct iovec *parts,
                            size_t count, stki_write_mode mode, stki_failure *failure);

static inline stk_status stki_write_file(const char *path, const void *data, size_t size,
                                         stki_failure *failure)
{
    return stki_write_parts(path, path, &(struct iovec){(void *)data, size}, 1, STKI_WRITE_PLAIN,
                            failure);
}

#endif
