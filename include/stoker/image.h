/* Stages on images: decoding, geometry, colour and normalisation. docs/images.md defines each one.
 *
 * The builders follow the rules of dataset.h, and replace `field` with their result. Sizes are
 * always given as height, then width.
 *
 * A field of pixels is [height, width, channels], [channels, height, width] or [height, width]; its
 * height and width may vary. If its source does not tell which, the shape decides, and where that
 * is ambiguous stk_ds_as_image() must. Every stage but stk_ds_normalize() keeps the type, layout
 * and channel order. Consecutive stages on one field run as one, with the same result.
 *
 * The option `also` of the geometric stages names further fields of pixels, and ends with NULL.
 * They get the very same crop, flip or resize as `field`. They may differ from it in channels, type
 * and layout, but a sample in which one has another size fails with STK_E_DATA. Masks, boxes and
 * keypoints (see STK_CONTENT_*) follow their image without being named; see docs/annotations.md.
 */
#ifndef STOKER_IMAGE_H
#define STOKER_IMAGE_H

#include <stoker/core.h>

STK_BEGIN_DECLS

/** Layouts of pixels. */
enum {
    STK_HWC = STK_CONTENT_IMAGE_HWC,
    STK_CHW = STK_CONTENT_IMAGE_CHW
};

/** Filters for resizing. The first two are antialiased, and need u8, u16 or f32. */
enum {
    STK_FILTER_BILINEAR = 0,
    STK_FILTER_BICUBIC = 1,
    STK_FILTER_NEAREST = 2
};

/* ---- Seekable JPEG ---- */

/** Remembers places inside the JPEGs that are decoded with it, so that a later crop of the same
 *  file decodes only the blocks it needs. It changes no pixel, no error and no saved state. Files
 *  are recognised by their content. Any datasets, iterators and threads may share one. */
typedef struct stk_seek_index stk_seek_index;

enum {
    /** Under an iterator's memory_limit, an index gets up to the limit divided by this. */
    STK_SEEK_PART_OF_LIMIT = 4
};

typedef struct stk_seek_index_opts {
    size_t struct_size;
    /** Once it holds this much, it admits no more files. It needs about 2.5% of their size.
     *  Default: an eighth of the machine's memory, or of the cgroup's limit. */
    uint64_t max_bytes;
} stk_seek_index_opts;

/** Makes an empty index. Pass it in stk_decode_opts. */
STK_API STK_USE stk_status stk_seek_index_create(const stk_seek_index_opts *opts,
                                                 stk_seek_index **index, stk_error **error);

/** Gives up the caller's reference; datasets that use the index keep their own. NULL is fine. */
STK_API void stk_seek_index_release(stk_seek_index *index);

/** Adds the entries of a saved index, as far as they fit. Fails with STK_E_IO if the file cannot be
 *  read, STK_E_INVALID if it is no seek index, and STK_E_DATA if it is damaged. The index stays
 *  usable, with any sound entries that came before the damage. */
STK_API STK_USE stk_status stk_seek_index_load(stk_seek_index *index, const char *path,
                                               stk_error **error);

/** Writes the entries that it has now, atomically. Iterators may go on meanwhile. */
STK_API STK_USE stk_status stk_seek_index_save(stk_seek_index *index, const char *path,
                                               stk_error **error);

/** Filled in by stk_seek_index_counts(). The caller sets `struct_size`. */
typedef struct stk_seek_counts {
    size_t struct_size;
    int64_t entries; /**< one for each distinct file */
    int64_t bytes;
    int64_t refused; /**< how often a file found no room */
    /** Images decoded through their entry, and all others. These include read-ahead. */
    int64_t sought;
    int64_t not_sought;
} stk_seek_counts;

/** Fails only for a NULL argument or an unset `struct_size`. */
STK_API stk_status stk_seek_index_counts(stk_seek_index *index, stk_seek_counts *counts);

/* ---- Decoding ---- */

enum {
    STK_DECODE_EXIF = 1, /**< turn and mirror the image as its EXIF orientation says */
    /** Only the part of a JPEG that later crops and views keep is ever decoded. With this, the
     *  codes below that part are not read either, so damage there goes unnoticed. */
    STK_DECODE_PARTIAL = 2,
    /** TIFF, PGM and PPM files are bad samples, as they were in 1.0. Since 1.1. */
    STK_DECODE_BASIC_FORMATS = 4
};

typedef struct stk_decode_opts {
    size_t struct_size;
    uint64_t flags; /**< STK_DECODE_* */
    /** DCT scaling: decodes a JPEG at 1/2, 1/4 or 1/8 of its size if the image, or the crop, keeps
     *  at least this many pixels on each side. Faster, but it changes pixels. Default: never. */
    int64_t dct_min_side;
    /** Larger images are bad samples. Default 2^28, or 268 megapixels. */
    int64_t max_pixels;
    /** A JPEG with more scans is a bad sample. Default 100. */
    int64_t max_scans;
    /** Only for stk_ds_decode_random_crop(): keeps whole decoded images in up to this many bytes,
     * by the rules of stk_ds_cache(), except that a shuffle may come before it. Default: none. */
    uint64_t cache_bytes;
    /** Is used, and learns each JPEG it lacks. The dataset takes a reference. Default: none. */
    stk_seek_index *seek_index;
    /** 1 for grey, or 3 for RGB, which is the default. Since 1.1. */
    int32_t channels;
    /** 8 for u8, which is the default, or 16 for u16. Files of more than 8 bits then keep their
     *  values, and others are scaled to 65535. Since 1.1. */
    int32_t depth;
} stk_decode_opts;

/** Decodes JPEG, PNG, WebP, BMP, TIFF, PGM or PPM, told apart by content; by default to u8 [height,
 * width, 3] in RGB order. Another format, and a damaged or truncated file, fail with STK_E_DATA. A
 * field of STK_CONTENT_ENCODED_MASK gives its indices instead, as u8 [height, width] of
 * STK_CONTENT_MASK.
 */
STK_API STK_USE stk_dataset *stk_ds_decode_image(stk_dataset *dataset, const char *field,
                                                 const stk_decode_opts *opts);

typedef struct stk_resized_crop_opts {
    size_t struct_size;
    /** The crop's share of the image. Defaults 0.08 and 1. */
    double min_area;
    double max_area;
    /** The crop's width over its height. Defaults 3/4 and 4/3. */
    double min_ratio;
    double max_ratio;
    const char *const *also; /**< see the top of this file */
    int64_t filter;          /**< STK_FILTER_* */
} stk_resized_crop_opts;

/** stk_ds_decode_image() and then stk_ds_random_resized_crop(), with the same draws and the same
 *  bytes, but of a JPEG it decodes only what the crop needs. The fields of `also` hold pixels
 *  already. They, and masks, boxes and keypoints, rule out `dct_min_side`. */
STK_API STK_USE stk_dataset *stk_ds_decode_random_crop(stk_dataset *dataset, const char *field,
                                                       int64_t height, int64_t width,
                                                       const stk_resized_crop_opts *crop_opts,
                                                       const stk_decode_opts *decode_opts);

/** Filled in by stk_image_probe(). The caller sets `struct_size`. */
typedef struct stk_image_info {
    size_t struct_size;
    const char *format; /**< such as "JPEG" or "GIF", or "unknown"; a static string */
    int64_t height;     /**< as stored, before any orientation */
    int64_t width;
    int64_t orientation; /**< EXIF's 1 to 8, or 0 if the file gives none */
    /** The bits that a sample needs: 8, or up to 16. Since 1.1. */
    int64_t depth;
} stk_image_info;

/** Reads the header of an image file, on any thread. Returns STK_E_DATA if the header is damaged or
 *  the format has no decoder; `format` is set even then. Success does not mean that the rest of the
 *  file is sound. */
STK_API stk_status stk_image_probe(const void *bytes, size_t size, stk_image_info *info);

/* ---- Geometry ---- */

/** Declares that `field` holds pixels in `layout`. `flags` is 0 or STK_FIELD_BGR. */
STK_API STK_USE stk_dataset *stk_ds_as_image(stk_dataset *dataset, const char *field,
                                             int32_t layout, uint32_t flags);

typedef struct stk_resize_opts {
    size_t struct_size;
    const char *const *also; /**< see the top of this file */
    int64_t filter;          /**< STK_FILTER_* */
} stk_resize_opts;

STK_API STK_USE stk_dataset *stk_ds_resize(stk_dataset *dataset, const char *field, int64_t height,
                                           int64_t width, const stk_resize_opts *opts);

/** Resizes so that the shorter side is `side`, keeping the proportions. */
STK_API STK_USE stk_dataset *stk_ds_resize_shorter(stk_dataset *dataset, const char *field,
                                                   int64_t side, const stk_resize_opts *opts);

/** Cuts out a part with a random area, ratio and position, and resizes that. */
STK_API STK_USE stk_dataset *stk_ds_random_resized_crop(stk_dataset *dataset, const char *field,
                                                        int64_t height, int64_t width,
                                                        const stk_resized_crop_opts *opts);

typedef struct stk_crop_opts {
    size_t struct_size;
    /** Rows and columns of zeros to put on each of the four sides first. */
    int64_t padding;
    const char *const *also; /**< see the top of this file */
} stk_crop_opts;

/** For both, an image that is too small, with its padding, fails with STK_E_DATA. */
STK_API STK_USE stk_dataset *stk_ds_center_crop(stk_dataset *dataset, const char *field,
                                                int64_t height, int64_t width,
                                                const stk_crop_opts *opts);
STK_API STK_USE stk_dataset *stk_ds_random_crop(stk_dataset *dataset, const char *field,
                                                int64_t height, int64_t width,
                                                const stk_crop_opts *opts);

enum {
    STK_FLIP_HORIZONTAL = 1, /**< left becomes right */
    STK_FLIP_VERTICAL = 2
};

typedef struct stk_flip_opts {
    size_t struct_size;
    const char *const *also; /**< see the top of this file */
} stk_flip_opts;

STK_API STK_USE stk_dataset *stk_ds_random_flip(stk_dataset *dataset, const char *field,
                                                int32_t direction, double probability,
                                                const stk_flip_opts *opts);

/* ---- Values ---- */

typedef struct stk_jitter_opts {
    size_t struct_size;
} stk_jitter_opts;

/** Changes u8 pixels of one or three channels, in a random order: each of brightness, contrast and
 *  saturation by a factor within that distance of 1, and the hue by up to that part of a full turn
 *  (at most 0.5). Zero leaves one alone. */
STK_API STK_USE stk_dataset *stk_ds_color_jitter(stk_dataset *dataset, const char *field,
                                                 double brightness, double contrast,
                                                 double saturation, double hue,
                                                 const stk_jitter_opts *opts);

typedef struct stk_erase_opts {
    size_t struct_size;
    /** The rectangle's share of the image. Defaults 0.02 and 0.33. */
    double min_area;
    double max_area;
    /** Its height over its width. Defaults 0.3 and 3.3. */
    double min_ratio;
    double max_ratio;
} stk_erase_opts;

/** Sets a random rectangle to zero, which after stk_ds_normalize() is the mean. */
STK_API STK_USE stk_dataset *stk_ds_random_erase(stk_dataset *dataset, const char *field,
                                                 double probability, const stk_erase_opts *opts);

typedef struct stk_normalize_opts {
    size_t struct_size;
    /** Subtracted in place of `mean`, which must then be NULL. It has the field's own layout and
     *  channel order, and is copied. An image of another size fails with STK_E_DATA. */
    const float *mean_image;
    int64_t mean_height;
    int64_t mean_width;
} stk_normalize_opts;

/** Gives (x - mean) * (1 / stddev) as STK_F32, STK_F16 or STK_BF16, in `layout` and in RGB order,
 *  from u8, u16 or f32 pixels. `mean` and `stddev` have `channels` values each, in RGB order and on
 * the scale of the pixels (0 to 255 for u8); NULL means zeros and ones. With STK_U8 they are
 * ignored, and only the layout and the channel order change. */
STK_API STK_USE stk_dataset *stk_ds_normalize(stk_dataset *dataset, const char *field,
                                              int32_t channels, const float *mean,
                                              const float *stddev, stk_dtype dtype, int32_t layout,
                                              const stk_normalize_opts *opts);

STK_END_DECLS
#endif
