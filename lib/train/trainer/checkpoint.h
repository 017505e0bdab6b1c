/* What Stoker keeps in a safetensors file; docs/training.md describes it. */
#ifndef STOKER_TRAIN_CHECKPOINT_H
#define STOKER_TRAIN_CHECKPOINT_H

#include <stoker/ranks.h>

#include "lib/train/trainer/safetensors.h"

/* Every tensor and text that is not a net's own starts with this. */
#define STKI_OWN "stoker."
#define STKI_KEY_VERSION STKI_OWN "version"
#define STKI_KEY_CHECKSUM STKI_OWN "checksum"
#define STKI_KEY_SETTING STKI_OWN "setting."
#define STKI_KEY_POSITION STKI_OWN "position"
#define STKI_KEY_RANK_POSITIONS STKI_OWN "rank_positions"
#define STKI_KEY_CLASSES STKI_OWN "classes"
#define STKI_KEY_VOCABULARY STKI_OWN "vocabulary"
#define STKI_CHECKPOINT_VERSION "1"

enum {
    STKI_CHECKSUM_SIZE = 17
};

struct stk_checkpoint {
    stki_arena arena;
    const char *path;
    stki_safetensors file;
    void *position;
    size_t position_size;
    void *rank_positions; /* each of `position_size` */
    size_t rank_positions_size;
    stk_classes *classes;
    stk_vocab *vocab;
    stk_files_opts files;
};

/* Fills in `files`, once the class map is read. */
stk_status stki_checkpoint_recall_reading(stk_checkpoint *checkpoint, stki_failure *failure);

/* Of every tensor and text but the checksum itself, in any order. It takes a tensor's bytes from
 * its `data`, or from the file if that is NULL. */
stk_status stki_checksum(const stki_safetensors *file, char text[STKI_CHECKSUM_SIZE],
                         stki_failure *failure);

/* stki_error_hand_over() with the file's name, which may be NULL. */
stk_status stki_file_error(stk_status status, const stki_failure *failure, const char *path,
                           stk_error **error);

/* A checkpoint that is being put together. It starts zeroed. Names, shapes and values are borrowed
 * until it is saved, and running out of memory is reported then. */
typedef struct stki_bundle {
    stki_arena arena;
    stki_safetensors file;
    size_t tensor_capacity;
    size_t text_capacity;
    const void *rank_positions;
    size_t rank_positions_size;
    bool lacks_memory;
} stki_bundle;

/* Add tensors by falling size of element, which aligns them all. */
void stki_bundle_tensor(stki_bundle *bundle, stki_stored_tensor tensor);
void stki_bundle_text(stki_bundle *bundle, const char *key, const char *value);
stk_status stki_bundle_reading(stki_bundle *bundle, const stk_files_opts *given,
                               stki_failure *failure);

/* Adds what `opts` holds, and writes the file. */
stk_status stki_bundle_save(stki_bundle *bundle, const char *path, const stk_save_opts *opts,
                            stki_failure *failure);
void stki_bundle_free(stki_bundle *bundle);

/* These three treat an array that lies as the net's parameters do, such as a solver's state, as a
 * tensor PREFIX + NAME for each parameter. With no `flat`, they treat the net's own tensors. */
typedef struct stki_tensor_set {
    const char *prefix;
    float *flat;
} stki_tensor_set;

#define STKI_NET_TENSORS ((stki_tensor_set){"", NULL})

/* Fails on a number that is not finite. */
stk_status stki_set_bundle(stk_net *net, stki_tensor_set set, stki_bundle *bundle,
                           stki_failure *failure);
stk_status stki_set_check(const stk_net *net, stki_tensor_set set, const stki_safetensors *file,
                          const stk_load_opts *opts, stki_failure *failure);
/* Passes over tensors that do not fit. */
stk_status stki_set_read(stk_net *net, stki_tensor_set set, const stki_safetensors *file,
                         stki_failure *failure);

#endif
