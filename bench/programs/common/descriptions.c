#include "bench/programs/common/descriptions.h"

/* clang-format off */
#define DECODING \
    "exif": "--exif", "max_pixels": "--max-pixels", "max_scans": "--max-scans", "seek_index": "$seeks", \
    "channels": "--channels", "depth": "--depth", "basic_formats": "--basic-formats"

#define DECODE \
    {"if": ["$encoded"], "stage": "decode_image", "dct_min_side": "$dct_side", DECODING}

#define DECODE_FURTHER \
    {"each": "$further_encoded", "stage": "decode_image", "field": "$each", DECODING}

#define AS_IMAGE \
    {"if": ["$raw", "--channel-order"], "stage": "as_image", "layout": "$own_layout", "bgr": "$bgr"}

#define CACHE \
    {"if": ["--cache"], "stage": "cache", "budget": "--cache"}

#define SQUARE \
    "height": "--size", "width": "--size", "also": "$also"

#define PADDED \
    "height": "$height", "width": "$width", "padding": "--pad", "also": "$also"

#define FINISH_IMAGES \
    {"if": ["--flip"], "stage": "random_flip", "also": "$also"}, \
    {"if": ["--jitter"], "stage": "color_jitter", \
     "brightness": "--jitter", "contrast": "--jitter", "saturation": "--jitter"}, \
    {"each": "$images", "stage": "normalize", "field": "$each", \
     "mean": "--mean", "stddev": "--std", "dtype": "--dtype", "layout": "--layout"}, \
    {"if": ["--erase"], "stage": "random_erase", "probability": "--erase"}

const recipe_description recipe_descriptions[] = {
    [0] = {.name = ""},
    [RECIPE_TRAIN] = {"train", "image", .side = 224, .flips = true, .scored_as = RECIPE_EVAL,
                      .also_takes = "--dct-scaling", .stages = JSON([
        DECODE_FURTHER,
        {"if": ["$encoded"], "stage": "decode_random_crop", SQUARE, DECODING,
         "dct_min_side": "$dct_side", "cache_bytes": "--cache"},
        AS_IMAGE,
        {"if": ["$raw", "--cache"], "stage": "cache", "budget": "--cache"},
        {"if": ["$raw"], "stage": "random_resized_crop", SQUARE},
        FINISH_IMAGES
    ])},
    [RECIPE_EVAL] = {"eval", "image", .side = 224, .also_takes = "--dct-scaling", .stages = JSON([
        DECODE_FURTHER, DECODE, AS_IMAGE,
        {"stage": "resize_shorter", "side": "$shorter_side", "also": "$also"},
        {"stage": "center_crop", SQUARE},
        CACHE,
        FINISH_IMAGES
    ])},
    [RECIPE_CROP] = {"crop", "image", .keeps_masks = true, .also_takes = "--size", .stages = JSON([
        DECODE_FURTHER, DECODE, AS_IMAGE, CACHE,
        {"stage": "$crop", PADDED},
        FINISH_IMAGES
    ])},
    [RECIPE_PLAIN] = {"plain", .stages = JSON([
        DECODE_FURTHER, DECODE,
        {"if": ["$sparse"], "stage": "ragged", "fields": ["data_values", "data_indices"],
         "offsets": "data_offsets"},
        {"each": "$padded", "stage": "pad_to_longest", "field": "$each"},
        CACHE
    ])},
    [RECIPE_TEXT] = {"text", "text", .also_takes = "--bucket --vocab-size --save-vocab", .stages = JSON([
        DECODE_FURTHER, DECODE,
        {"stage": "tokenize", "field": "text", "vocab": "--vocab", "max_length": "--max-length"},
        {"if": ["$fixed_length"], "stage": "pad_to", "field": "tokens", "length": "--max-length"},
        {"if": ["$free_length"], "stage": "pad_to_longest", "field": "tokens"},
        CACHE
    ])},
    [RECIPE_PIPELINE] = {.name = "pipeline"},
};

const char decoding_description[] = JSON([DECODE_FURTHER, DECODE]);

const char order_description[] = JSON([
    {"if": ["$passes_bad"], "stage": "on_bad_sample", "policy": "--on-bad"},
    {"if": ["--balance"], "stage": "sample_balanced"},
    {"if": ["$window"], "stage": "shuffle_window", "window": "$window"},
    {"if": ["$shuffles"], "stage": "shuffle"},
    {"if": ["$shards"], "stage": "shard", "index": "$shard", "count": "$shards", "tail": "--tail"},
    {"stage": "batch", "size": "--batch", "tail": "--tail", "bucket_by": "$bucket_by"},
    {"if": ["--mixup"], "stage": "mixup", "field": "$mixed", "alpha": "--mixup",
     "other_alpha": "--cutmix"},
    {"if": ["$only_cutmix"], "stage": "cutmix", "field": "$mixed", "alpha": "--cutmix"}
]);
/* clang-format on */
