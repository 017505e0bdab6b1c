/* Replaces a file by writing a draft beside it and renaming that. */
#ifndef STOKER_LIB_STORAGE_LOCAL_WRITE_H
#define STOKER_LIB_STORAGE_LOCAL_WRITE_H

#include "lib/storage/file.h"

stk_status stki_local_write(const char *path, const char *name, const struct iovec *parts,
                            size_t count, stki_write_mode mode, stki_failure *failure);

/* A folder that cannot be made shows when the file is written. `path` ends up as it was. */
void stki_make_parents(char *path);

#endif
