/* Tells a person what the rule for labels has done. */
#include "pipeline/chain/node.h"
#include "pipeline/sources/labels/labels.h"

static const struct {
    bool is_warning;
    const char *text;
} remarks[] = {
    [STKI_REMARK_SOME_UNLABELLED] = {false, "samples with the label -1 have none, so they are bad"},
    [STKI_REMARK_SOME_TAKEN_AS_UNLABELLED] =
        {true, "samples with the label -1 are taken to have none, as --minus-one unlabelled would "
               "confirm, so they are bad, and --on-bad skip leaves them out; for a class -1, pass "
               "--minus-one class"},
    [STKI_REMARK_ALL_UNLABELLED] = {false, "every label is -1, so there are no labels"},
    [STKI_REMARK_ALL_TAKEN_AS_UNLABELLED] =
        {true, "every label is -1, so it is taken to have no labels, as --minus-one unlabelled "
               "would confirm; for a class -1, pass --minus-one class"},
    [STKI_REMARK_MINUS_ONE_ON_SCALE] =
        {false, "the labels are a scale from -1, numbered anew from 0; if -1 means that there is "
                "no label, pass --minus-one unlabelled"},
    [STKI_REMARK_MINUS_ONE_AMONG_NAMES] =
        {true, "the label -1 is taken as a class among the names, as --minus-one class would "
               "confirm; for samples with no label, pass --minus-one unlabelled"},
    [STKI_REMARK_LIKE_TARGETS] =
        {true,
         "some labels are negative, and all are taken as classes and numbered anew from 0, "
         "as --label-dtype i64 would confirm; for regression targets, pass --label-dtype f32"},
    [STKI_REMARK_START_AT_ONE] =
        {false, "no label is 0, so class 0 has no samples; to lower every label by one, pass "
                "--labels-from-one"},
};

stk_dataset *stki_ds_remark_on_labels(stk_dataset *source, stki_label_remark remark,
                                      const char *path)
{
    if (stk_ds_error(source) || remark == STKI_REMARK_NONE) {
        return source;
    }
    if (remarks[remark].is_warning) {
        return stki_ds_warn(source, "%s: %s", path, remarks[remark].text);
    }
    stki_source *described = &source->source;
    int64_t count = described->note_count;
    const char **notes = stki_arena_zeroed(&source->arena, (size_t)count + 1, sizeof *notes);
    const char *note = stki_arena_format(&source->arena, "%s: %s", path, remarks[remark].text);
    if (!notes || !note) {
        stki_failure failure;
        stki_failure_set(&failure, STK_E_NOMEM, 0, "out of memory");
        return stki_ds_fail(source, NULL, &failure);
    }
    for (int64_t index = 0; index <= count; index++) {
        notes[index] = index < count ? described->notes[index] : note;
    }
    described->notes = notes;
    described->note_count++;
    return source;
}
