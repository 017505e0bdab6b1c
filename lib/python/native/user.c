/* Sources and stages whose data or code is Python's: arrays, sequences, maps and filters. */
#include "lib/python/native/native.h"

/* Fields from a Python list, which lends their names. */
typedef struct declaration {
    int32_t count;
    stk_field *fields;
    const stk_field **list; /* of the same, and ends with NULL */
    PyObject *shapes;       /* the arrays that hold them */
} declaration;

/* `function` gets a list with (record, seed, input, ...) for each sample. It returns a list with a
 * column for each output, or the (is_bad_sample, cause) of a failure. */
typedef struct callback {
    PyObject *function;
    bool is_random;
    int32_t output_count;
    struct output {
        stk_dtype dtype;
        int32_t ndim;
    } outputs[];
} callback;

static stk_dtype dtype_named(const char *name)
{
    stk_dtype dtype = STK_BOOL;
    while (dtype > 0 && strcmp(stk_dtype_name(dtype), name) != 0) {
        dtype--;
    }
    return dtype;
}

static bool read_field(PyObject *given, stk_field *field, PyObject *shapes)
{
    const char *dtype;
    PyObject *shape;
    stk_tensor view = {0};
    if (!PyArg_ParseTuple(given, "ssOiI", &field->name, &dtype, &shape, &field->content,
                          &field->flags) ||
        !native_append(shapes, native_view(shape, STK_I64, &view))) {
        return false;
    }
    field->struct_size = sizeof *field;
    field->dtype = dtype_named(dtype);
    field->shape = view.data;
    field->ndim = (int32_t)(view.bytes / sizeof *field->shape);
    return true;
}

/* Call forget() afterwards, also if it fails. */
static bool declare(declaration *declared, PyObject *list)
{
    int32_t count = (int32_t)PyList_Size(list);
    *declared = (declaration){count, PyMem_Calloc((size_t)count, sizeof(stk_field)),
                              PyMem_Calloc((size_t)count + 1, sizeof(stk_field *)), PyList_New(0)};
    if (!declared->fields || !declared->list || !declared->shapes) {
        PyErr_NoMemory();
        return false;
    }
    for (int32_t index = 0; index < count; index++) {
        declared->list[index] = &declared->fields[index];
        if (!read_field(PyList_GetItem(list, index), &declared->fields[index], declared->shapes)) {
            return false;
        }
    }
    return true;
}

static void forget(declaration *declared)
{
    PyMem_Free(declared->fields);
    PyMem_Free((void *)declared->list);
    Py_XDECREF(declared->shapes);
}

/* The memory of `list[index]`, whose array it adds to `kept`. For None, that is NULL. */
static bool lend(PyObject *list, int32_t index, stk_dtype dtype, PyObject *kept, const void **data)
{
    PyObject *value = PyList_GetItem(list, index);
    stk_tensor view = {0};
    bool is_lent =
        value && (value == Py_None || native_append(kept, native_view(value, dtype, &view)));
    *data = view.data;
    return is_lent;
}

static PyObject *lend_arrays(const declaration *declared, PyObject *arrays, PyObject *offsets,
                             int64_t length)
{
    int32_t count = declared->count;
    /* Each field's data, and then each one's offsets. */
    const void **pointers = PyMem_Calloc(2 * (size_t)count, sizeof *pointers);
    if (!pointers) {
        return PyErr_NoMemory();
    }
    PyObject *kept = PyList_New(0);
    for (int32_t index = 0; kept && index < count; index++) {
        if (!lend(arrays, index, declared->fields[index].dtype, kept, &pointers[index]) ||
            !lend(offsets, index, STK_I64, kept, &pointers[count + index])) {
            Py_CLEAR(kept);
        }
    }
    PyObject *source = NULL;
    if (kept) {
        source = native_wrap_dataset(
            stk_from_arrays(declared->list, pointers, length,
                            STK_OPTS(stk_arrays_opts, .destroy = native_drop, .user = kept,
                                     .offsets = (const int64_t *const *)pointers + count)));
    }
    PyMem_Free((void *)pointers);
    return source;
}

static PyObject *from_arrays(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *fields;
    PyObject *arrays;
    PyObject *offsets;
    long long length;
    if (!PyArg_ParseTuple(arguments, "O!OOL", &PyList_Type, &fields, &arrays, &offsets, &length)) {
        return NULL;
    }
    declaration declared;
    PyObject *source =
        declare(&declared, fields) ? lend_arrays(&declared, arrays, offsets, length) : NULL;
    forget(&declared);
    return source;
}

/* The inputs are copies, so the function may change them, and keep them. */
static PyObject *read_sample(stk_call *call, bool is_random)
{
    PyObject *sample = Py_BuildValue("[LK]", (long long)stk_call_record(call),
                                     (unsigned long long)(is_random ? stk_call_random(call) : 0));
    const stk_tensor *input;
    for (int32_t index = 0; sample && (input = stk_call_input(call, index)); index++) {
        if (!native_append(sample, native_array(input, NULL))) {
            Py_CLEAR(sample);
        }
    }
    return sample;
}

static PyObject *call_function(stk_call *call, const callback *user)
{
    PyObject *samples = PyList_New(0);
    for (int32_t sample = 0; samples && sample < stk_call_count(call); sample++) {
        stk_call_select(call, sample);
        if (!native_append(samples, read_sample(call, user->is_random))) {
            Py_CLEAR(samples);
        }
    }
    return samples ? PyObject_CallFunction(user->function, "N", samples) : NULL;
}

static bool write_output(stk_call *call, int32_t index, struct output output, PyObject *value)
{
    stk_tensor view;
    PyObject *array = value ? native_view(value, output.dtype, &view) : NULL;
    void *target =
        array && view.ndim == output.ndim ? stk_call_output(call, index, view.shape) : NULL;
    if (target) {
        memcpy(target, view.data, view.bytes);
    }
    Py_XDECREF(array);
    return target != NULL;
}

/* `keep` is NULL except for a filter, whose one column is its verdicts. */
static bool write_results(stk_call *call, const callback *user, PyObject *columns, int32_t *keep)
{
    bool is_written = true;
    for (int32_t sample = 0; is_written && sample < stk_call_count(call); sample++) {
        stk_call_select(call, sample);
        for (int32_t index = 0; is_written && index < (keep ? 1 : user->output_count); index++) {
            PyObject *column = PyList_GetItem(columns, index);
            PyObject *value = column ? PyList_GetItem(column, sample) : NULL;
            if (keep) {
                keep[sample] = value == Py_True;
            }
            is_written =
                keep ? value != NULL : write_output(call, index, user->outputs[index], value);
        }
    }
    return is_written;
}

static stk_status run(stk_call *call, void *user, int32_t *keep)
{
    PyGILState_STATE state;
    if (!native_enter(&state)) {
        return stk_call_fail(call, STK_E_CALLBACK, "Python has shut down");
    }
    PyObject *result = call_function(call, user);
    int is_bad_sample = false;
    const char *cause = "its samples could not be passed to Python and back";
    bool is_done = false;
    if (result && PyTuple_Check(result)) {
        PyArg_ParseTuple(result, "ps", &is_bad_sample, &cause);
    } else {
        is_done = result && write_results(call, user, result, keep);
    }
    stk_status status =
        is_done ? STK_OK : stk_call_fail(call, is_bad_sample ? STK_E_DATA : STK_E_CALLBACK, cause);
    PyErr_Clear();
    Py_XDECREF(result);
    PyGILState_Release(state);
    return status;
}

static stk_status run_map(stk_call *call, void *user)
{
    return run(call, user, NULL);
}

static stk_status run_source(stk_call *call, void *user, int64_t record)
{
    (void)record;
    return run(call, user, NULL);
}

static void destroy_callback(void *user)
{
    native_drop(((callback *)user)->function);
    free(user);
}

/* From (function, name, is_random, takes_strips, fingerprint). Sets `opts`, which owns the result.
 */
static callback *create_callback(PyObject *settings, const declaration *outputs, stk_fn_opts *opts)
{
    PyObject *function;
    int is_random;
    int takes_strips;
    unsigned long long fingerprint;
    *opts = (stk_fn_opts){sizeof *opts, .destroy = destroy_callback};
    if (!PyArg_ParseTuple(settings, "OsppK", &function, &opts->name, &is_random, &takes_strips,
                          &fingerprint)) {
        return NULL;
    }
    opts->flags = (is_random ? STK_FN_RANDOM : 0U) | (takes_strips ? STK_FN_STRIPS : 0U);
    opts->fingerprint = fingerprint;
    callback *user = malloc(sizeof *user + (size_t)outputs->count * sizeof *user->outputs);
    if (!user) {
        PyErr_NoMemory();
        return NULL;
    }
    *user = (callback){Py_NewRef(function), is_random, outputs->count};
    for (int32_t index = 0; index < outputs->count; index++) {
        user->outputs[index] =
            (struct output){outputs->fields[index].dtype, outputs->fields[index].ndim};
    }
    return user;
}

static PyObject *from_callback(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *fields;
    PyObject *settings;
    long long length;
    if (!PyArg_ParseTuple(arguments, "O!LO", &PyList_Type, &fields, &length, &settings)) {
        return NULL;
    }
    declaration outputs;
    stk_fn_opts opts;
    callback *user = declare(&outputs, fields) ? create_callback(settings, &outputs, &opts) : NULL;
    stk_dataset *source =
        user ? stk_from_callback(outputs.list, length, run_source, user, &opts) : NULL;
    forget(&outputs);
    return source ? native_wrap_dataset(source) : NULL;
}

/* A map, or a filter if it has no outputs. */
static PyObject *add_callback(PyObject *module, PyObject *arguments)
{
    (void)module;
    stk_dataset *input;
    PyObject *names;
    PyObject *fields;
    PyObject *settings;
    const char **inputs;
    if (!PyArg_ParseTuple(arguments, "O&O!O!O", native_to_dataset, &input, &PyList_Type, &names,
                          &PyList_Type, &fields, &settings) ||
        !(inputs = native_texts(names))) {
        return NULL;
    }
    declaration outputs;
    stk_fn_opts opts;
    callback *user = declare(&outputs, fields) ? create_callback(settings, &outputs, &opts) : NULL;
    stk_dataset *built = NULL;
    if (user && outputs.count > 0) {
        built = stk_ds_map(stk_ds_ref(input), inputs, outputs.list, run_map, user, &opts);
    } else if (user) {
        built = stk_ds_filter(stk_ds_ref(input), inputs, run, user, &opts);
    }
    forget(&outputs);
    PyMem_Free((void *)inputs);
    return built ? native_wrap_dataset(built) : NULL;
}

PyMethodDef native_user_functions[] = {
    {"add_callback", add_callback, METH_VARARGS, NULL},
    {"from_arrays", from_arrays, METH_VARARGS, NULL},
    {"from_callback", from_callback, METH_VARARGS, NULL},
    {0},
};
