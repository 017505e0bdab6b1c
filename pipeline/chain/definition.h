/* The definition of a source or stage: its name, its parameters and how it is added to a chain.
 *
 * A definition lies in its stage's file, and pipeline/spec/stages.def lists it. The C builder,
 * pipeline files and help all come from it. A stage keeps its arguments in a plain struct, which
 * the table of parameters describes by offsets. */
#ifndef STOKER_PIPELINE_CHAIN_DEFINITION_H
#define STOKER_PIPELINE_CHAIN_DEFINITION_H

#include <stdbool.h>

#include "lib/base/arena.h"

/* Each type, and the member that it describes. */
typedef enum stki_param_type {
    STKI_PARAM_INTEGER,    /* int32_t or int64_t */
    STKI_PARAM_UNSIGNED,   /* uint64_t */
    STKI_PARAM_NUMBER,     /* double */
    STKI_PARAM_BOOLEAN,    /* a 32 or 64-bit integer, of which `bit` is set for true */
    STKI_PARAM_CHOICE,     /* int32_t, one of `choices` */
    STKI_PARAM_TEXT,       /* const char * */
    STKI_PARAM_NAMES,      /* const char *const *, which ends with NULL */
    STKI_PARAM_TEXTS,      /* stki_list of const char * */
    STKI_PARAM_NUMBERS,    /* stki_list of double */
    STKI_PARAM_FLOATS,     /* stki_list of float */
    STKI_PARAM_PIPELINE,   /* stk_dataset * */
    STKI_PARAM_PIPELINES,  /* stki_list of stk_dataset * */
    STKI_PARAM_CLASSES,    /* const stk_classes * */
    STKI_PARAM_VOCABULARY, /* const stk_vocab * */
    STKI_PARAM_SEEK_INDEX  /* stk_seek_index * */
} stki_param_type;

typedef struct stki_list {
    const void *items; /* NULL if it is not given */
    int64_t count;
} stki_list;

typedef struct stki_choice {
    const char *name; /* NULL ends the list */
    int32_t value;
} stki_choice;

typedef struct stki_param {
    const char *name; /* NULL ends the list */
    const char *help;
    size_t offset;
    size_t size;
    stki_param_type type;
    /* A pipeline file must give it. The others have the default `number` or `text`, which a member
     * of the C options also takes when it is zero. */
    bool is_required;
    double number;
    const char *text;
    /* The range of a number, if `most` is greater than `least`. INFINITY is fine. */
    double least;
    double most;
    uint64_t bit; /* 0 for the whole member */
    const stki_choice *choices;
    uint32_t tags; /* for the stage's own use */
} stki_param;

/* Starts an entry: `{STKI_PARAM(flip, probability, NUMBER), "The chance of a flip", .most = 1}`. */
#define STKI_PARAM(arguments, member, kind) STKI_PARAM_AT(#member, arguments, member, kind)
/* The same for a member of the C options, which the arguments hold as `opts`. */
#define STKI_OPTION(arguments, member, kind) STKI_PARAM_AT(#member, arguments, opts.member, kind)
#define STKI_PARAM_AT(label, arguments, member, kind)                                              \
    .offset = offsetof(arguments, member), .size = sizeof(((arguments *)0)->member),               \
    .type = STKI_PARAM_##kind, .name = (label)

typedef struct stki_definition {
    const char *name;
    const char *help;
    const stki_param *params;
    size_t size; /* of the arguments */
    size_t opts_offset;
    size_t opts_size;
    /* It starts a chain, so `*dataset` is NULL at first. */
    bool is_source;
    /* Replaces `*dataset`, which has not failed, by one with at least one new node on top. It may
     * report a failure either way. Ranges and choices are checked already.
     *
     * What `arguments` holds afterwards is kept, to describe the chain. Texts and lists are copied;
     * a dataset, class map, vocabulary or index must be one that the new chain keeps alive. */
    stk_status (*build)(stk_dataset **dataset, void *arguments, stki_failure *failure);
} stki_definition;

/* In a definition, names the struct of its arguments, without or with a member `opts`. */
#define STKI_ARGUMENTS(arguments) .size = sizeof(arguments)
#define STKI_ARGUMENTS_WITH_OPTS(arguments)                                                        \
    .size = sizeof(arguments), .opts_offset = offsetof(arguments, opts),                           \
    .opts_size = sizeof(((arguments *)0)->opts)

/* How a dataset was made. */
typedef struct stki_invocation {
    const stki_definition *definition; /* NULL if no definition describes it */
    const void *arguments;
    const stk_dataset *input; /* NULL for a source */
} stki_invocation;

/* What every public builder comes down to. It consumes `input`, which for a source is NULL, and
 * loads the caller's `opts`, which may be NULL, into `arguments`. */
STK_USE stk_dataset *stki_ds_build(stk_dataset *input, const stki_definition *definition,
                                   void *arguments, const void *opts);

/* The same for arguments that are complete, with their defaults. */
STK_USE stk_dataset *stki_ds_invoke(stk_dataset *input, const stki_definition *definition,
                                    void *arguments);

/* Gives each parameter in the `size` bytes at `offset` of `arguments` its default, if it is zero.
 */
void stki_params_default(const stki_param *params, void *arguments, size_t offset, size_t size);

/* The member of an INTEGER, UNSIGNED, BOOLEAN or CHOICE parameter, whatever its size. */
int64_t stki_param_integer(const stki_param *param, const void *arguments);
void stki_param_set_integer(const stki_param *param, void *arguments, int64_t value);

/* Points the member at copies of its texts and lists. False with no memory. */
bool stki_param_keep(const stki_param *param, void *arguments, stki_arena *arena);

/* Fails, and lists the choices. */
stk_status stki_fail_choice(const stki_param *param, stki_failure *failure);

/* The name of `value`, or NULL. */
const char *stki_choice_name(const stki_choice *choices, int64_t value);

extern const stki_choice stki_dtype_choices[];
extern const stki_choice stki_tail_choices[];

#endif
