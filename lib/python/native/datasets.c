/* Builds datasets from JSON, and answers questions about them. */
#include "lib/python/native/native.h"

#define DATASET "stoker.dataset"

static void release_dataset(PyObject *capsule)
{
    stk_ds_release(PyCapsule_GetPointer(capsule, DATASET));
}

PyObject *native_wrap_dataset(stk_dataset *dataset)
{
    const stk_error *error = stk_ds_error(dataset);
    PyObject *capsule =
        error ? native_raise(error) : PyCapsule_New(dataset, DATASET, release_dataset);
    if (!capsule) {
        stk_ds_release(dataset);
    }
    return capsule;
}

int native_to_dataset(PyObject *capsule, void *dataset)
{
    return (*(stk_dataset **)dataset = PyCapsule_GetPointer(capsule, DATASET)) != NULL;
}

static int to_dataset_or_none(PyObject *capsule, void *dataset)
{
    *(stk_dataset **)dataset = NULL;
    return capsule == Py_None || native_to_dataset(capsule, dataset);
}

/* It ends with NULL. Free it with PyMem_Free(). */
static stk_dataset **borrow_datasets(PyObject *list)
{
    Py_ssize_t count = PyList_Size(list);
    stk_dataset **datasets = PyMem_Calloc((size_t)count + 1, sizeof(stk_dataset *));
    if (!datasets) {
        PyErr_NoMemory();
        return NULL;
    }
    for (Py_ssize_t index = 0; index < count; index++) {
        if (!native_to_dataset(PyList_GetItem(list, index), &datasets[index])) {
            PyMem_Free(datasets);
            return NULL;
        }
    }
    return datasets;
}

/* With an input, the text is a stage. With none, it is a whole pipeline, or the path of one. */
static PyObject *build(PyObject *module, PyObject *arguments)
{
    (void)module;
    stk_dataset *input;
    stk_dataset *like;
    const char *text;
    int is_path;
    PyObject *others;
    if (!PyArg_ParseTuple(arguments, "O&ypO!O&", to_dataset_or_none, &input, &text, &is_path,
                          &PyList_Type, &others, to_dataset_or_none, &like)) {
        return NULL;
    }
    stk_dataset **datasets = borrow_datasets(others);
    if (!datasets) {
        return NULL;
    }
    const stk_json_opts *opts =
        STK_OPTS(stk_json_opts, .registry = native_registry(), .datasets = datasets,
                 .like = like ? stk_ds_files_opts(like) : NULL);
    PyThreadState *released = PyEval_SaveThread();
    stk_dataset *built = input     ? stk_ds_apply_json(stk_ds_ref(input), text, opts)
                         : is_path ? stk_ds_from_json_file(text, opts)
                                   : stk_ds_from_json(text, opts);
    PyEval_RestoreThread(released);
    PyMem_Free(datasets);
    return native_wrap_dataset(built);
}

static PyObject *for_rank(PyObject *module, PyObject *arguments)
{
    (void)module;
    stk_dataset *dataset;
    long long rank;
    long long ranks;
    return PyArg_ParseTuple(arguments, "O&LL", native_to_dataset, &dataset, &rank, &ranks)
               ? native_wrap_dataset(stk_ds_for_rank(stk_ds_ref(dataset), rank, ranks))
               : NULL;
}

static PyObject *samples(PyObject *module, PyObject *capsule)
{
    (void)module;
    stk_dataset *dataset;
    return native_to_dataset(capsule, &dataset)
               ? native_wrap_dataset(stk_ds_ref(stk_ds_samples(dataset)))
               : NULL;
}

static PyObject *to_json(PyObject *module, PyObject *capsule)
{
    (void)module;
    stk_dataset *dataset;
    if (!native_to_dataset(capsule, &dataset)) {
        return NULL;
    }
    char *json;
    stk_error *error = NULL;
    stk_status status = stk_ds_to_json(dataset, &json, &error);
    return native_json(error, status == STK_OK ? json : NULL);
}

static PyObject *stages(PyObject *module, PyObject *nothing)
{
    (void)module;
    (void)nothing;
    char *json;
    stk_error *error = NULL;
    stk_status status = stk_stages_to_json(native_registry(), &json, &error);
    return native_json(error, status == STK_OK ? json : NULL);
}

/* The texts that `text_at` gives, up to its first NULL. */
static PyObject *list_texts(const stk_dataset *dataset,
                            const char *(*text_at)(const stk_dataset *, int64_t))
{
    PyObject *list = PyList_New(0);
    const char *text;
    for (int64_t index = 0; list && (text = text_at(dataset, index)); index++) {
        if (!native_append(list, native_text(text))) {
            Py_CLEAR(list);
        }
    }
    return list;
}

static PyObject *list_fields(const stk_dataset *dataset)
{
    PyObject *list = PyList_New(0);
    for (int32_t index = 0; list && index < stk_ds_field_count(dataset); index++) {
        const stk_field *field = stk_ds_field_at(dataset, index);
        if (!native_append(list, Py_BuildValue("(ssNiI)", field->name, stk_dtype_name(field->dtype),
                                               native_shape(field->shape, field->ndim),
                                               field->content, field->flags))) {
            Py_CLEAR(list);
        }
    }
    return list;
}

/* Only for list_texts(), which stops at the list's own NULL. */
static const char *named_field(const stk_dataset *dataset, int64_t index)
{
    const stk_files_opts *opts = stk_ds_files_opts(dataset);
    return opts && opts->fields ? opts->fields[index] : NULL;
}

static PyObject *describe(PyObject *module, PyObject *capsule)
{
    (void)module;
    stk_dataset *dataset;
    if (!native_to_dataset(capsule, &dataset)) {
        return NULL;
    }
    return Py_BuildValue(
        "{sL sL sL sN sN sN sN sN sN}", "length", (long long)stk_ds_length(dataset), "batch_size",
        (long long)stk_ds_batch_size(dataset), "sparse_columns",
        (long long)stk_ds_sparse_columns(dataset), "is_sharded",
        PyBool_FromLong(stk_ds_is_sharded(dataset)), "fields", list_fields(dataset), "warnings",
        list_texts(dataset, stk_ds_warning), "notes", list_texts(dataset, stk_ds_note), "columns",
        list_texts(dataset, stk_ds_column_name), "named_fields", list_texts(dataset, named_field));
}

static const char *class_name(const stk_dataset *dataset, int64_t label)
{
    const stk_classes *map = stk_ds_classes(dataset);
    return map ? stk_classes_name(map, label) : NULL;
}

static PyObject *classes(PyObject *module, PyObject *capsule)
{
    (void)module;
    stk_dataset *dataset;
    return native_to_dataset(capsule, &dataset) ? list_texts(dataset, class_name) : NULL;
}

static PyObject *class_count(PyObject *module, PyObject *capsule)
{
    (void)module;
    stk_dataset *dataset;
    return native_to_dataset(capsule, &dataset) ? PyLong_FromLongLong(stk_ds_class_count(dataset))
                                                : NULL;
}

static PyObject *build_vocab(PyObject *module, PyObject *arguments)
{
    (void)module;
    stk_dataset *dataset;
    const char *field;
    stk_vocab_opts opts = {.struct_size = sizeof opts};
    if (!PyArg_ParseTuple(arguments, "O&si", native_to_dataset, &dataset, &field, &opts.max_size)) {
        return NULL;
    }
    stk_vocab *vocab;
    stk_error *error = NULL;
    PyThreadState *released = PyEval_SaveThread();
    stk_status status = stk_vocab_build(dataset, field, &opts, &vocab, &error);
    PyEval_RestoreThread(released);
    if (status != STK_OK) {
        return native_raise_and_free(error);
    }
    PyObject *tokens = PyList_New(0);
    for (int32_t id = 0; tokens && id < stk_vocab_size(vocab); id++) {
        if (!native_append(tokens, native_text(stk_vocab_token(vocab, id)))) {
            Py_CLEAR(tokens);
        }
    }
    stk_vocab_free(vocab);
    return tokens;
}

static PyObject *list_remarks(const stk_fitted *fitted,
                              const char *(*remark_at)(const stk_fitted *, int64_t))
{
    PyObject *list = PyList_New(0);
    for (int64_t index = 0; list && remark_at(fitted, index); index++) {
        if (!native_append(list, native_text(remark_at(fitted, index)))) {
            Py_CLEAR(list);
        }
    }
    return list;
}

/* Python keeps only the texts. */
static PyObject *hand_over_fitted(stk_status status, stk_fitted *fitted, stk_error *error)
{
    if (status != STK_OK) {
        return native_raise_and_free(error);
    }
    PyObject *notes = list_remarks(fitted, stk_fitted_note);
    PyObject *warnings = notes ? list_remarks(fitted, stk_fitted_warning) : NULL;
    PyObject *result =
        warnings ? Py_BuildValue("sOO", stk_fitted_json(fitted), notes, warnings) : NULL;
    Py_XDECREF(notes);
    Py_XDECREF(warnings);
    stk_fitted_free(fitted);
    return result;
}

/* `names` is None or a tuple of str. Free `*list` with PyMem_Free(). */
static int borrow_names(PyObject *names, const char ***list)
{
    if (names == Py_None) {
        return 1;
    }
    Py_ssize_t count = PyTuple_Size(names);
    if (count >= 0 && !(*list = PyMem_Calloc((size_t)count + 1, sizeof **list))) {
        PyErr_NoMemory();
    }
    for (Py_ssize_t index = 0; index < count && *list && !PyErr_Occurred(); index++) {
        (*list)[index] = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(names, index), NULL);
    }
    return !PyErr_Occurred();
}

static PyObject *fit(PyObject *module, PyObject *arguments)
{
    (void)module;
    stk_dataset *dataset;
    PyObject *names;
    int steps;
    const char **list = NULL;
    stk_fitted_opts opts = {.struct_size = sizeof opts};
    if (!PyArg_ParseTuple(arguments, "O&isOzii", native_to_dataset, &dataset, &steps, &opts.field,
                          &names, &opts.target, &opts.fill, &opts.max_categories) ||
        !borrow_names(names, &list)) {
        PyMem_Free(list);
        return NULL;
    }
    opts.steps = (uint64_t)steps;
    opts.category_fields = list;
    stk_fitted *fitted;
    stk_error *error = NULL;
    PyThreadState *released = PyEval_SaveThread();
    stk_status status = stk_fitted_build(dataset, &opts, &fitted, &error);
    PyEval_RestoreThread(released);
    PyMem_Free(list);
    return hand_over_fitted(status, fitted, error);
}

static PyObject *load_fitted(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *json;
    if (!PyArg_ParseTuple(arguments, "s", &json)) {
        return NULL;
    }
    stk_fitted *fitted;
    stk_error *error = NULL;
    stk_status status = stk_fitted_from_json(json, &fitted, &error);
    return hand_over_fitted(status, fitted, error);
}

PyMethodDef native_dataset_functions[] = {
    {"fit", fit, METH_VARARGS, NULL},           {"load_fitted", load_fitted, METH_VARARGS, NULL},
    {"build", build, METH_VARARGS, NULL},       {"build_vocab", build_vocab, METH_VARARGS, NULL},
    {"class_count", class_count, METH_O, NULL}, {"classes", classes, METH_O, NULL},
    {"describe", describe, METH_O, NULL},       {"for_rank", for_rank, METH_VARARGS, NULL},
    {"samples", samples, METH_O, NULL},         {"stages", stages, METH_NOARGS, NULL},
    {"to_json", to_json, METH_O, NULL},         {0},
};
