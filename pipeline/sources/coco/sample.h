/* The fields of a COCO source, and how they are made for one image. */
#ifndef STOKER_PIPELINE_SOURCES_COCO_SAMPLE_H
#define STOKER_PIPELINE_SOURCES_COCO_SAMPLE_H

#include "pipeline/sources/coco/catalogue.h"

typedef enum stki_coco_key {
    STKI_COCO_IMAGE,
    STKI_COCO_IMAGE_ID,
    STKI_COCO_BBOX,
    STKI_COCO_CATEGORY_ID,
    STKI_COCO_ISCROWD,
    STKI_COCO_AREA,
    STKI_COCO_KEYPOINTS,
    STKI_COCO_SEGMENTATION,
    STKI_COCO_CATEGORY_MAP,
    STKI_COCO_KEY_COUNT
} stki_coco_key;

typedef struct stki_coco_file {
    stki_coco_catalogue catalogue;
    /* Open only if the annotations are read from it again. */
    stki_file file;
    const char *path;
    int64_t first_record;
} stki_coco_file;

typedef struct stki_coco {
    stki_coco_file *files;
    int64_t file_count;
    /* The fields after the image. */
    stki_coco_key keys[STKI_MOST_ANNOTATIONS];
    int32_t key_count;
    int64_t keypoint_count;
    /* Some field is made from the annotations' text. */
    bool reads_texts;
    bool exif;
    int64_t max_bytes;
} stki_coco;

/* For stki_annotations, whose state starts with a stki_coco. */
stk_status stki_coco_read(stk_call *call, void *state, int32_t first, const stk_image_info *info);
int64_t stki_coco_will_need(void *state, int64_t record, stki_reads *reads);

#endif
