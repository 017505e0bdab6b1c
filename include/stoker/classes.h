/* Class maps: the names behind the labels 0 to K-1. */
#ifndef STOKER_CLASSES_H
#define STOKER_CLASSES_H

#include <stoker/core.h>

STK_BEGIN_DECLS

/** An immutable list of distinct names. Any thread may read it. */
typedef struct stk_classes stk_classes;

/** The source's class map, or NULL if it has no labels or they are numbers used as stored. It lasts
 *  as long as the dataset. Give it to a validation set as `classes` in stk_files_opts. */
STK_API const stk_classes *stk_ds_classes(const stk_dataset *dataset);

/** The outputs that a classifier of the first source needs: the size of its class map, or else its
 *  largest label plus one. It looks at every label but at no sample, and gives 0 where that cannot
 *  be done, as for a stream. */
STK_API int64_t stk_ds_class_count(const stk_dataset *dataset);

STK_API int64_t stk_classes_count(const stk_classes *classes);

/** The name of `label`, or NULL if it is out of range. */
STK_API const char *stk_classes_name(const stk_classes *classes, int64_t label);

/** The label of `name`, or -1. */
STK_API int64_t stk_classes_find(const stk_classes *classes, const char *name);

/* These three set `*error` on failure, unless `error` is NULL; free it with stk_error_free(). */

/** A map in which `names[i]` has the label i. */
STK_API STK_USE stk_status stk_classes_create(const char *const *names, int64_t count,
                                              stk_classes **classes, stk_error **error);

/** Reads a file that stk_classes_save() wrote, or plain text with one name on each line. */
STK_API STK_USE stk_status stk_classes_load(const char *path, stk_classes **classes,
                                            stk_error **error);

/** Writes the map atomically. */
STK_API STK_USE stk_status stk_classes_save(const stk_classes *classes, const char *path,
                                            stk_error **error);

/** Frees a map that was created or loaded. NULL is fine. */
STK_API void stk_classes_free(stk_classes *classes);

STK_END_DECLS
#endif
