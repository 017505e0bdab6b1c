/* The part of DLPack 1.0's ABI that an exporter needs. Distributions still ship headers from before
 * the versioned tensor, so it is declared here. */
#ifndef STOKER_PIPELINE_STAGING_DLPACK_H
#define STOKER_PIPELINE_STAGING_DLPACK_H

#include <stdint.h>

enum {
    STKI_DLPACK_MAJOR = 1,
    STKI_DLPACK_MINOR = 0
};

enum {
    STKI_DLPACK_CPU = 1,
    STKI_DLPACK_CUDA = 2
};

enum {
    STKI_DLPACK_INT = 0,
    STKI_DLPACK_UINT = 1,
    STKI_DLPACK_FLOAT = 2,
    STKI_DLPACK_BFLOAT = 4,
    STKI_DLPACK_BOOL = 6
};

typedef struct stki_dlpack_view {
    void *data;
    int32_t device_type;
    int32_t device_id;
    int32_t ndim;
    uint8_t type_code;
    uint8_t type_bits;
    uint16_t type_lanes;
    int64_t *shape;
    int64_t *strides; /* in elements */
    uint64_t byte_offset;
} stki_dlpack_view;

typedef struct DLManagedTensorVersioned {
    uint32_t major;
    uint32_t minor;
    void *manager_context;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags; /* 0: writable, and not a copy */
    stki_dlpack_view view;
} stki_dlpack_tensor;

typedef struct DLManagedTensor {
    stki_dlpack_view view;
    void *manager_context;
    void (*deleter)(struct DLManagedTensor *self);
} stki_dlpack_legacy;

#endif
