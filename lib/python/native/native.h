/* What the files of the extension stoker._native share. stoker/_native.pyi lists its functions.
 *
 * Datasets, iterators and batches reach Python as capsules, which the package wraps in classes. A
 * function that fails has set a Python exception. */
#ifndef STOKER_LIB_PYTHON_NATIVE_H
#define STOKER_LIB_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>

#include <stoker/stoker.h>

/* ---- module.c ---- */

/* A stoker.Error, which is not raised. */
PyObject *native_error(const stk_error *error);

/* These give NULL, for the caller to return. The second frees `error`. */
PyObject *native_raise(const stk_error *error);
PyObject *native_raise_and_free(stk_error *error);

/* Text from the library, in which a file's name need not be UTF-8. None for NULL. */
PyObject *native_text(const char *text);

/* Consumes `item`, and fails if it is NULL. */
bool native_append(PyObject *list, PyObject *item);

/* Consumes both: gives the text, or if that is NULL raises the error. */
PyObject *native_json(stk_error *error, char *json);

/* The texts of a list of str, which lends them, with NULL at the end. Free it with PyMem_Free(). */
const char **native_texts(PyObject *list);

/* ---- threads.c ---- */

/* Takes the GIL on any thread. False if Python has shut down. */
bool native_enter(PyGILState_STATE *state);

/* A `destroy` function for a reference to a Python object. */
void native_drop(void *object);

/* Closes `iter`, without waiting long for a callback that is stuck. */
void native_close(stk_iter *iter);

/* ---- arrays.c ---- */

bool native_import_numpy(void);

/* An array on the memory of `tensor` that keeps `owner` alive; or a copy, if `owner` is NULL. */
PyObject *native_array(const stk_tensor *tensor, PyObject *owner);

/* `value` as a dense array of `dtype`, which is `value` itself where it can be. `view` describes it
 * for as long as it lives. */
PyObject *native_view(PyObject *value, stk_dtype dtype, stk_tensor *view);

PyObject *native_shape(const int64_t *shape, int32_t ndim);

/* ---- datasets.c ---- */

/* Consumes `dataset`, and raises its error if it has one. */
PyObject *native_wrap_dataset(stk_dataset *dataset);

/* For "O&": borrows the stk_dataset of a capsule. */
int native_to_dataset(PyObject *capsule, void *dataset);

/* ---- plugins.c ---- */

/* The stages of the plugins, or NULL if there are none. */
const stk_registry *native_registry(void);

/* ---- batches.c ---- */

/* Consumes `batch`, and gives a dict of its fields. */
PyObject *native_deliver(stk_batch *batch);

/* ---- Each file's functions for Python ---- */

extern PyMethodDef native_batch_functions[];
extern PyMethodDef native_dataset_functions[];
extern PyMethodDef native_iterator_functions[];
extern PyMethodDef native_plugin_functions[];
extern PyMethodDef native_user_functions[];

#endif
