/* Files, with every failure named after the path. */
#ifndef STOKER_BASE_FILE_H
#define STOKER_BASE_FILE_H

#include <sys/uio.h>

#include "lib/base/error.h"

/* Reads exactly `size` bytes. A file that ends first has changed under us: that is STK_E_IO. */
stk_status stki_file_read_at(int descriptor, void *buffer, size_t size, int64_t offset,
                             const char *path, stki_failure *failure);

/* Asks the kernel to start reading a range. */
void stki_file_request(int descriptor, int64_t offset, int64_t size);

/* Afterwards `path` holds all of `data` or is unchanged, even if the process is killed. */
stk_status stki_file_write_atomically(const char *path, const void *data, size_t size,
                                      stki_failure *failure);

/* The same for data that lies in `count` pieces. */
stk_status stki_file_write_parts_atomically(const char *path, const struct iovec *parts,
                                            size_t count, stki_failure *failure);

#endif
