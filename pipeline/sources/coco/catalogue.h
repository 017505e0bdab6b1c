/* What is kept of one COCO file: its images, and a few numbers for each annotation. Segmentations
 * and keypoints are most of the file, and are read from it again when a sample needs them. */
#ifndef STOKER_PIPELINE_SOURCES_COCO_CATALOGUE_H
#define STOKER_PIPELINE_SOURCES_COCO_CATALOGUE_H

#include "lib/storage/input.h"
#include "lib/text/string_table.h"
#include "pipeline/sources/folder/file_list.h"

enum {
    /* A keypoint is x, y and a visibility. */
    STKI_COCO_POINT_SIZE = 3
};

typedef struct stki_coco_object {
    /* Of the annotation's text: in the file, or in the catalogue's `texts`. The size is 0 if
     * nothing more is needed from it. */
    int64_t offset;
    int64_t size;
    int64_t category;
    float box[4]; /* x0, y0, x1, y1 */
    float area;
    /* The image's next object, or -1. */
    int32_t next;
    bool is_crowd;
} stki_coco_object;

typedef struct stki_coco_image {
    /* 0 if the file does not say. */
    int64_t height;
    int64_t width;
    /* Why it is a bad sample, or NULL. */
    const char *problem;
    /* The id of its first annotation, if that came before the image did. */
    const char *first_id;
    int32_t object_count;
    int32_t first_object;
    int32_t last_object;
    /* It is in "images", and not only named by an annotation. */
    bool is_listed;
} stki_coco_image;

/* A zeroed one may be freed. */
typedef struct stki_coco_catalogue {
    /* The images are in the order of `ids`. */
    stki_string_table ids;
    stki_coco_image *images;
    size_t image_capacity;
    /* The image of each record that was added to the list, apart from bad ones at the end. */
    int32_t *records;
    size_t record_count;
    size_t record_capacity;
    stki_coco_object *objects;
    size_t object_count;
    size_t object_capacity;
    /* The most that an annotation has. */
    int64_t keypoint_count;
    /* How many annotations have one. */
    int64_t box_count;
    int64_t segmentation_count;
    /* A pipe or a gzipped file cannot be read again, so the annotations that are needed stay.
     * The caller sets this. */
    bool keeps_texts;
    char *texts;
    size_t text_size;
    size_t text_capacity;
    /* Of the text of all images and annotations. */
    uint64_t hash;
    stki_arena arena;
} stki_coco_catalogue;

typedef struct stki_coco_needs {
    bool boxes;
    bool masks;
    bool areas;
} stki_coco_needs;

/* Reads the file, and adds a record to `list` for each of its images. */
stk_status stki_coco_catalogue_read(stki_coco_catalogue *catalogue, stki_input *input,
                                    int64_t max_value_bytes, stki_coco_needs needs,
                                    stki_file_list *list, stki_failure *failure);
void stki_coco_catalogue_free(stki_coco_catalogue *catalogue);

/* Puts "annotation ID " before the cause of bad data. Returns the failure's status. */
stk_status stki_coco_blame(stki_span annotation, stki_failure *failure);

#endif
