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

#define FLIP \
    {"if": ["--flip"], "stage": "random_flip", "also": "$also"}

#define POLICIES \
    {"if": ["--randaugment"], "stage": "rand_augment", "count": "$changes", \
     "magnitude": "$magnitude", "also": "$also"}, \
    {"if": ["--trivial-augment"], "stage": "trivial_augment", "also": "$also"}

#define NORMALIZED \
    "mean": "--mean", "stddev": "--std", "dtype": "--dtype", "layout": "--layout"

#define COLOUR_AND_NORMALIZE \
    POLICIES, \
    {"if": ["--jitter"], "stage": "color_jitter", \
     "brightness": "--jitter", "contrast": "--jitter", "saturation": "--jitter"}, \
    {"each": "$images", "stage": "normalize", "field": "$each", NORMALIZED}

#define FINISH_IMAGES \
    COLOUR_AND_NORMALIZE, \
    {"if": ["--erase"], "stage": "random_erase", "probability": "--erase"}

#define FURTHER_FIELDS \
    {"if": ["$has_unmarked_mask"], "stage": "as_mask"}, DECODE_FURTHER

#define RANDOM_RESIZED_CROP \
    FURTHER_FIELDS, \
    {"if": ["$encoded"], "stage": "decode_random_crop", SQUARE, DECODING, "filter": "--filter", \
     "dct_min_side": "$dct_side", "cache_bytes": "--cache"}, \
    AS_IMAGE, \
    {"if": ["$raw", "--cache"], "stage": "cache", "budget": "--cache"}, \
    {"if": ["$raw"], "stage": "random_resized_crop", SQUARE, "filter": "--filter"}

#define DECODE_WHAT_IS_KEPT \
    {"if": ["$encoded"], "stage": "decode_image", "partial": "$encoded", DECODING}, \
    AS_IMAGE, CACHE

#define CROP_OR_PAD \
    "stage": "crop_or_pad", SQUARE, "crop_at": "random", "pad_at": "start"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments become JSON */
#define SOMETIMES(chance) \
    {"stage": "with_probability", "probability": chance}

#define DINO_VIEW(name, side, least, most) \
    {"stage": "view", "to": name}, \
    {"stage": "random_resized_crop", "field": name, "height": side, "width": side, \
     "min_area": least, "max_area": most, "filter": "--filter"}, \
    {"if": ["--flip"], "stage": "random_flip", "field": name}, \
    {"stage": "color_jitter", "field": name, \
     "brightness": 0.4, "contrast": 0.4, "saturation": 0.2, "hue": 0.1}, SOMETIMES(0.8), \
    {"stage": "grayscale", "field": name}, SOMETIMES(0.2), \
    {"stage": "gaussian_blur", "field": name}

/* NOLINTEND(bugprone-macro-parentheses) */

#define BPE \
    {"if": ["$encodes"], "stage": "bpe", "tokenizer": "--tokenizer", \
     "plain_specials": "--plain-specials"}

#define SAMPLE_ORDER \
    {"if": ["$orders", "$passes_bad"], "stage": "on_bad_sample", "policy": "--on-bad"}, \
    {"if": ["$orders", "--balance"], "stage": "sample_balanced"}, \
    {"if": ["$orders", "$window"], "stage": "shuffle_window", "window": "$window"}, \
    {"if": ["$orders", "$shuffles"], "stage": "shuffle"}

const recipe_description recipe_descriptions[] = {
    [0] = {.name = ""},
    [RECIPE_TRAIN] = {"train", "image", .side = 224, .flips = true, .scored_as = RECIPE_EVAL,
                      .also_takes = "--dct-scaling", .stages = JSON([
        RANDOM_RESIZED_CROP, FLIP, FINISH_IMAGES
    ])},
    [RECIPE_EVAL] = {"eval", "image", .side = 224, .also_takes = "--dct-scaling --crop-pct",
                     .stages = JSON([
        FURTHER_FIELDS, DECODE, AS_IMAGE,
        {"stage": "resize_shorter", "side": "$shorter_side", "filter": "--filter", "also": "$also"},
        {"stage": "center_crop", SQUARE},
        CACHE, FLIP, FINISH_IMAGES
    ])},
    [RECIPE_CROP] = {"crop", "image", .also_takes = "--size", .stages = JSON([
        FURTHER_FIELDS, DECODE, AS_IMAGE, CACHE,
        {"stage": "$crop", PADDED},
        FLIP, FINISH_IMAGES
    ])},
    [RECIPE_DEIT] = {"deit", "image", .side = 224, .flips = true, .filter = FILTER_BICUBIC,
                     .erase = 0.25, .scored_as = RECIPE_EVAL, .also_takes = "--dct-scaling",
                     .stages = JSON([
        RANDOM_RESIZED_CROP, FLIP,
        {"if": ["$names_no_policy"], "stage": "timm_rand_augment", "filter": "--filter",
         "also": "$also"},
        COLOUR_AND_NORMALIZE,
        {"if": ["--erase"], "stage": "random_erase", "probability": "--erase", "fill": "$noise",
         "max_area": 0.3333333333333333, "max_ratio": 3.3333333333333335}
    ])},
    [RECIPE_DINO] = {"dino", "image", .side = 224, .flips = true, .filter = FILTER_BICUBIC,
                     .scored_as = RECIPE_EVAL, .stages = JSON([
        {"if": ["$companions"], "stage": "drop", "names": "$companions"},
        DECODE_WHAT_IS_KEPT,
        DINO_VIEW("view0", "--size", 0.4, 1),
        {"stage": "normalize", "field": "view0", NORMALIZED},
        DINO_VIEW("view1", "--size", 0.4, 1), SOMETIMES(0.1),
        {"stage": "solarize", "field": "view1", "threshold": 128}, SOMETIMES(0.2),
        {"stage": "normalize", "field": "view1", NORMALIZED},
        DINO_VIEW("view2", "$small_view_side", 0.05, 0.4), SOMETIMES(0.5),
        {"stage": "normalize", "field": "view2", NORMALIZED},
        {"stage": "more_views",
         "to": ["view3", "view4", "view5", "view6", "view7", "view8", "view9"]},
        {"stage": "drop", "names": ["image"]}
    ])},
    [RECIPE_SEGMENT] = {"segment", "image", .side = 480, .flips = true, .scored_as = RECIPE_EVAL,
                        .stages = JSON([
        FURTHER_FIELDS, DECODE_WHAT_IS_KEPT,
        {"stage": "random_resize_shorter", "min_side": "$half_base_side",
         "max_side": "$twice_base_side", "filter": "--filter", "also": "$also"},
        FLIP, {CROP_OR_PAD}, FINISH_IMAGES
    ])},
    [RECIPE_DETECT] = {"detect", "image", .side = 640, .flips = true, .scored_as = RECIPE_EVAL,
                       .stages = JSON([
        FURTHER_FIELDS, DECODE_WHAT_IS_KEPT, FLIP,
        {"stage": "random_scale", "min_scale": 0.1, "max_scale": 2, SQUARE, "filter": "--filter"},
        {CROP_OR_PAD, "size_field": "image_size"}, FINISH_IMAGES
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
        BPE,
        {"if": ["--vocab"], "stage": "tokenize", "field": "text", "vocab": "--vocab",
         "max_length": "--max-length"},
        {"if": ["$fixed_length"], "stage": "pad_to", "field": "tokens", "length": "--max-length"},
        {"if": ["$free_length"], "stage": "pad_to_longest", "field": "tokens"},
        CACHE
    ])},
    [RECIPE_TOKENS] = {"tokens", .also_takes = "--vocab-size", .stages = JSON([
        {"if": ["$cuts_rows"], "stage": "token_rows", "length": "--max-length"},
        BPE, CACHE, SAMPLE_ORDER,
        {"if": ["$packs"], "stage": "pack", "length": "--max-length", "method": "--pack",
         "end_token": "$appended_token"},
        {"if": ["$document_fields"], "stage": "document_fields", "names": "--document-fields",
         "end_token": "--end-token"}
    ])},
    [RECIPE_PIPELINE] = {.name = "pipeline"},
};

const char decoding_description[] = JSON([DECODE_FURTHER, DECODE, BPE]);

const char order_description[] = JSON([
    SAMPLE_ORDER,
    {"if": ["$shards"], "stage": "shard", "index": "$shard", "count": "$shards", "tail": "--tail"},
    {"stage": "batch", "size": "--batch", "tail": "--tail", "bucket_by": "$bucket_by"},
    {"if": ["--mixup"], "stage": "mixup", "field": "$mixed", "alpha": "--mixup",
     "other_alpha": "--cutmix"},
    {"if": ["$only_cutmix"], "stage": "cutmix", "field": "$mixed", "alpha": "--cutmix"}
]);
/* clang-format on */
