/* Stoker: status codes, errors, tensors and fields.
 *
 * Conventions of every header:
 * - The library never prints, exits or aborts, and has no global set-up.
 * - Strings, arrays and options are copied. Bulk memory and callback data come with a destroy
 *   function, which runs exactly once, even if the call fails.
 * - Optional settings go in a struct that starts with `struct_size`. The pointer may be NULL, and
 *   a zero member always means the default.
 * - Structs that the library hands out may gain members: use them only through their pointers.
 * - Everything is available since 1.0 unless it says otherwise.
 */
#ifndef STOKER_CORE_H
#define STOKER_CORE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define STK_BEGIN_DECLS extern "C" {
#define STK_END_DECLS }
#else
#define STK_BEGIN_DECLS
#define STK_END_DECLS
#endif

#define STK_API __attribute__((visibility("default")))
#define STK_USE __attribute__((warn_unused_result))

#ifdef __cplusplus
/** Default options, to be changed: `auto opts = stk_opts<stk_iter_opts>();`. */
extern "C++" template <typename Options> Options stk_opts()
{
    Options options = Options();
    options.struct_size = sizeof options;
    return options;
}
#else
/** Options in place: `STK_OPTS(stk_iter_opts, .seed = 1)`. */
#define STK_OPTS(type, ...) (&(const type){.struct_size = sizeof(type), __VA_ARGS__})
#endif

STK_BEGIN_DECLS

/** Zero is success, a positive value is not an error, a negative value is one. */
typedef int32_t stk_status;
enum {
    STK_OK = 0,
    STK_END = 1,            /**< no more data */
    STK_TIMEOUT = 2,        /**< the wait ended first */
    STK_E_INVALID = -1,     /**< a wrong argument or chain */
    STK_E_NOMEM = -2,       /**< out of memory, or over the memory ceiling */
    STK_E_IO = -3,          /**< the operating system refused; see `os_error` */
    STK_E_DATA = -4,        /**< bad content: the only error that can be skipped or replaced */
    STK_E_DEVICE = -5,      /**< CUDA failed, or has no driver or device */
    STK_E_UNSUPPORTED = -6, /**< valid, but not offered by this version or build */
    STK_E_STATE = -7,       /**< saved state is damaged, or belongs to another pipeline */
    STK_E_BUSY = -8,        /**< too many batches are held; release one and call again */
    STK_E_CANCELLED = -9,
    STK_E_CALLBACK = -10, /**< a callback failed, or broke its contract */
    STK_E_DIVERGED = -11  /**< training gave a loss or a weight that is not finite */
};

typedef int32_t stk_dtype;
enum {
    STK_U8 = 1,
    STK_I32 = 2,
    STK_I64 = 3,
    STK_F16 = 4,
    STK_BF16 = 5,
    STK_F32 = 6,
    STK_F64 = 7,
    STK_I8 = 8,
    STK_I16 = 9,
    STK_U16 = 10,
    STK_U32 = 11,
    STK_U64 = 12,
    STK_BOOL = 13 /**< one byte, 0 or 1 */
};

/** Where a batch lives. */
enum {
    STK_DEVICE_HOST = 0,
    STK_DEVICE_PINNED = 1, /**< page-locked host memory, for trainers that upload by themselves */
    STK_DEVICE_CUDA = 2
};

/** What a field holds, beyond its type and shape. */
enum {
    STK_CONTENT_PLAIN = 0,
    STK_CONTENT_ENCODED_IMAGE = 1, /**< the bytes of an image file */
    STK_CONTENT_IMAGE_HWC = 2,     /**< pixels: height, width, channels */
    STK_CONTENT_IMAGE_CHW = 3,     /**< pixels: channels, height, width */
    STK_CONTENT_TEXT = 4,          /**< UTF-8, with no terminator */
    STK_CONTENT_ENCODED_MASK = 5,  /**< the bytes of a PNG file whose pixels are indices */
    STK_CONTENT_MASK = 6,          /**< an index for each pixel: height, width */
    STK_CONTENT_BOXES = 7,         /**< f32 [boxes, 4]: x0, y0, x1, y1 in pixels */
    STK_CONTENT_KEYPOINTS = 8      /**< f32 [..., 2 or 3]: x and y in pixels, and visibility */
};

/** Flags of a field. */
enum {
    STK_FIELD_BGR = 1, /**< the first three channels are stored as blue, green, red */
    /** Its first axis has an entry for each box, which is dropped when the box is. A mask with this
     *  flag is [boxes, height, width]. */
    STK_FIELD_PER_BOX = 2
};

enum {
    STK_DIM_ANY = -1 /**< a dimension that differs from sample to sample */
};

/** The name, type and shape of one part of a sample. */
typedef struct stk_field {
    size_t struct_size;
    const char *name;
    const int64_t *shape; /**< of one sample; may be NULL when `ndim` is 0 */
    int32_t ndim;
    stk_dtype dtype;
    int32_t content; /**< STK_CONTENT_* */
    uint32_t flags;  /**< STK_FIELD_* */
} stk_field;

/** Dense, row-major data. Owned by the library. */
typedef struct stk_tensor {
    size_t struct_size;
    const char *name;
    void *data;
    const int64_t *shape;   /**< always in host memory */
    const int64_t *strides; /**< in elements; always in host memory */
    size_t bytes;
    int32_t ndim;
    stk_dtype dtype;
    int32_t device; /**< STK_DEVICE_* */
    int32_t device_index;
} stk_tensor;

/** What went wrong. Owned by the library; no string is NULL. The wording may change, and file names
 *  appear as they are, so escape the text before it reaches a terminal. */
typedef struct stk_error {
    size_t struct_size;
    const char *message; /**< one line that holds all of the below */
    const char *stage;   /**< such as "decode"; may be empty */
    const char *origin;  /**< the sample's file or key; may be empty */
    const char *cause;
    int64_t record; /**< the sample's number in its source, or -1 */
    stk_status status;
    int32_t os_error; /**< errno, or 0 */
} stk_error;

/** An immutable description of samples and what is done to them; see dataset.h. */
typedef struct stk_dataset stk_dataset;

/** The library's version, as "major.minor.patch". */
STK_API const char *stk_version(void);

/** The constant's name, such as "STK_E_DATA". Never NULL. */
STK_API const char *stk_status_name(stk_status status);

/** Bytes in one element, or 0 for an unknown type. */
STK_API size_t stk_dtype_size(stk_dtype dtype);

/** A short name, such as "f32". Never NULL. */
STK_API const char *stk_dtype_name(stk_dtype dtype);

/** The cores that this thread may use: its affinity mask, capped by the cgroup's CPU quota. */
STK_API int32_t stk_cpu_budget(void);

/** Frees an error that a function gave to the caller through an `stk_error **`. NULL is fine. */
STK_API void stk_error_free(stk_error *error);

STK_END_DECLS
#endif
