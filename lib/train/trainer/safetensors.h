/* The safetensors container: the size of a JSON header, that header, and the tensors' bytes end to
 * end. No failure here names the file; the callers add that. */
#ifndef STOKER_TRAIN_SAFETENSORS_H
#define STOKER_TRAIN_SAFETENSORS_H

#include <stdbool.h>

#include "lib/base/arena.h"
#include "lib/storage/file.h"

#define STKI_SAFETENSORS_METADATA "__metadata__"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "tensors are stored as they are in memory");

typedef struct stki_stored_tensor {
    const char *name;
    const char *dtype; /* as the format spells it, such as "F32" */
    const int64_t *shape;
    int32_t ndim;
    int64_t bytes;
    int64_t offset;   /* in the file, when reading */
    const void *data; /* when writing */
} stki_stored_tensor;

typedef struct stki_stored_text {
    const char *key;
    const char *value;
} stki_stored_text;

typedef struct stki_safetensors {
    stki_stored_tensor *tensors;
    size_t tensor_count;
    stki_stored_text *texts;
    size_t text_count;
    stki_file source; /* when reading */
} stki_safetensors;

/* Reads and checks the header, into `arena`, and sorts both lists by name. `path` is borrowed.
 * Close `source` also after a failure. */
stk_status stki_safetensors_read(const char *path, stki_arena *arena, stki_safetensors *file,
                                 stki_failure *failure);

/* The one called PREFIX + NAME in a file that was read, or NULL. */
const stki_stored_tensor *stki_safetensors_tensor(const stki_safetensors *file, const char *prefix,
                                                  const char *name);
const char *stki_safetensors_text(const stki_safetensors *file, const char *prefix,
                                  const char *name);

/* Reads `size` of the tensor's bytes, from its byte `start`. */
stk_status stki_safetensors_bytes(const stki_safetensors *file, const stki_stored_tensor *tensor,
                                  int64_t start, size_t size, void *buffer, stki_failure *failure);

/* Whether it is F16, BF16, F32 or F64, and all of such a tensor as floats. */
bool stki_stored_tensor_is_real(const stki_stored_tensor *tensor);
stk_status stki_safetensors_floats(const stki_safetensors *file, const stki_stored_tensor *tensor,
                                   float *values, stki_failure *failure);

/* Whatever happens, `path` is either as it was or complete. On success it has reached the disk.
 * A name or text that is not UTF-8 is refused. No name may come twice. */
stk_status stki_safetensors_write(const char *path, const stki_safetensors *file,
                                  stki_failure *failure);

#endif
