/* The members of stk_files_opts: which a format takes, which another source hands down, and what
 * they were settled to. docs/formats.md says what belongs to a data set, and what to one file. */
#ifndef STOKER_PIPELINE_SOURCES_COMMON_SETTLED_H
#define STOKER_PIPELINE_SOURCES_COMMON_SETTLED_H

#include "pipeline/chain/definition.h"
#include "pipeline/sources/common/format.h"

typedef struct stki_files_arguments {
    stk_files_opts opts; /* first, so that a parameter's offset holds for it too */
    stki_list paths;
    const char *classes_file;
    const stki_format *only_format; /* or NULL for any */
} stki_files_arguments;

extern const stki_param stki_files_params[];

/* Fails if an option is set that `format` cannot use, unless `opts->like` has the same value.
 * `subject` names the file. */
stk_status stki_format_check_options(const stki_format *format, const stk_files_opts *opts,
                                     const char *subject, stki_failure *failure);

/* Whether they say what the sample or the label is, which `fields` does in another way. */
bool stki_options_choose_parts(const stk_files_opts *opts);

/* Fills unset members from `opts->like`, apart from a table's columns. */
void stki_options_inherit(stk_files_opts *opts, const stki_format *format);

/* Of a source that was just made: itself, or the node beneath the stage that parses for it. */
stk_dataset *stki_ds_source_node(stk_dataset *source);

/* Gives a source that was just made copies of those members of `found` that are among `options`
 * (STKI_OPTION_*), and that no earlier call has set. Consumes `source`, which may have failed. */
STK_USE stk_dataset *stki_ds_settle(stk_dataset *source, const stk_files_opts *found,
                                    uint32_t options);

/* For `ignore_labels`, after inheriting. `room` holds as many pointers as `opts->fields`, with its
 * NULL. The key of a named label, with its type, stays in `like->label_column`. */
void stki_options_ignore_labels(stk_files_opts *opts, stk_files_opts *like, const char **room);

#endif
