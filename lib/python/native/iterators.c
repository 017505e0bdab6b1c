/* Iterators, and the search for their best settings. */
#include "lib/python/native/native.h"

#define ITERATOR "stoker.iterator"

enum {
    /* After this long a wait goes back to Python, which then handles any signal. */
    LONGEST_WAIT_NS = 100 * 1000 * 1000
};

typedef struct iterator {
    stk_iter *iter;        /* NULL once it is closed */
    PyObject *bad_samples; /* a list that gets their errors */
    bool may_block;        /* even when a batch is ready */
    int users;             /* that are inside the library without the GIL */
} iterator;

/* What the callbacks of a search need. */
typedef struct search {
    PyObject *step;
    PyThreadState *released;
} search;

static void note_bad_sample(const stk_error *error, void *list)
{
    PyGILState_STATE state;
    if (native_enter(&state)) {
        if (!native_append(list, native_error(error))) {
            PyErr_WriteUnraisable(list);
        }
        PyGILState_Release(state);
    }
}

/* For "O&", from _native.Options. The tuple lends its list of bad samples, and its state. */
static int to_options(PyObject *given, void *result)
{
    stk_iter_opts *opts = result;
    *opts = (stk_iter_opts){sizeof *opts, .max_held = INT32_MAX, .on_bad_sample = note_bad_sample};
    int ends_each_epoch;
    int resumes_by_sample;
    int device_index;
    Py_ssize_t state_size;
    if (!PyArg_ParseTuple(given, "KiiKLLO!LLpz#p", &opts->seed, &opts->threads, &device_index,
                          &opts->memory_limit, &opts->max_bad_samples, &opts->trace_events,
                          &PyList_Type, &opts->on_bad_sample_user, &opts->first_epoch,
                          &opts->skip_epochs, &ends_each_epoch, &opts->state, &state_size,
                          &resumes_by_sample)) {
        return false;
    }
    opts->state_size = (size_t)state_size;
    opts->flags = (ends_each_epoch ? STK_ITER_END_EACH_EPOCH : 0) |
                  (resumes_by_sample ? STK_ITER_RESUME_BY_SAMPLE : 0);
    opts->device = device_index < 0 ? STK_DEVICE_HOST : STK_DEVICE_CUDA;
    opts->device_index = device_index < 0 ? 0 : device_index;
    return true;
}

/* For "O&": an iterator that is open. */
static int to_iterator(PyObject *capsule, void *result)
{
    iterator *self = *(iterator **)result = PyCapsule_GetPointer(capsule, ITERATOR);
    if (self && !self->iter) {
        PyErr_SetString(PyExc_ValueError, "the loader has been closed");
    }
    return self && self->iter;
}

/* One that is in use is only cancelled, and is closed with its capsule. */
static void stop(iterator *self)
{
    stk_iter *iter = self->iter;
    if (self->users > 0) {
        stk_iter_cancel(iter);
    } else if (iter) {
        self->iter = NULL;
        native_close(iter);
    }
}

static void destroy_iterator(PyObject *capsule)
{
    iterator *self = PyCapsule_GetPointer(capsule, ITERATOR);
    stop(self);
    Py_DECREF(self->bad_samples);
    PyMem_Free(self);
}

static PyObject *open_iterator(PyObject *module, PyObject *arguments)
{
    (void)module;
    stk_dataset *dataset;
    stk_iter_opts opts;
    if (!PyArg_ParseTuple(arguments, "O&O&", native_to_dataset, &dataset, to_options, &opts)) {
        return NULL;
    }
    iterator *self = PyMem_Malloc(sizeof *self);
    if (!self) {
        return PyErr_NoMemory();
    }
    PyObject *capsule = PyCapsule_New(self, ITERATOR, destroy_iterator);
    if (!capsule) {
        PyMem_Free(self);
        return NULL;
    }
    *self = (iterator){
        .bad_samples = Py_NewRef((PyObject *)opts.on_bad_sample_user),
        .may_block = opts.threads == STK_THREADS_INLINE || opts.device != STK_DEVICE_HOST,
    };
    PyThreadState *released = PyEval_SaveThread();
    self->iter = stk_iter_open(dataset, &opts);
    PyEval_RestoreThread(released);
    if (stk_iter_error(self->iter)) {
        native_raise(stk_iter_error(self->iter));
        Py_CLEAR(capsule);
    }
    return capsule;
}

static PyObject *close_iterator(PyObject *module, PyObject *capsule)
{
    (void)module;
    iterator *self = PyCapsule_GetPointer(capsule, ITERATOR);
    if (!self) {
        return NULL;
    }
    stop(self);
    return Py_NewRef(Py_None);
}

static stk_status take(stk_iter *iter, int64_t timeout_ns, void *const *stream, stk_batch **batch)
{
    stk_status status = stk_iter_wait(iter, timeout_ns);
    if (status != STK_OK) {
        return status;
    }
    return stream ? stk_iter_next_on(iter, *stream, batch) : stk_iter_next(iter, batch);
}

/* A dict of fields, None at the end, or False if nothing has come yet. */
static PyObject *next_batch(PyObject *module, PyObject *arguments)
{
    (void)module;
    iterator *self;
    PyObject *handle;
    if (!PyArg_ParseTuple(arguments, "O&O", to_iterator, &self, &handle)) {
        return NULL;
    }
    void *stream = handle == Py_None ? NULL : PyLong_AsVoidPtr(handle);
    if (PyErr_Occurred()) {
        return NULL;
    }
    stk_batch *batch = NULL;
    self->users++;
    /* Getting the GIL back can take milliseconds, so it is kept if a batch is ready. */
    stk_status status = self->may_block ? STK_TIMEOUT : take(self->iter, 0, NULL, &batch);
    if (status == STK_TIMEOUT) {
        PyThreadState *released = PyEval_SaveThread();
        status = take(self->iter, LONGEST_WAIT_NS, handle == Py_None ? NULL : &stream, &batch);
        PyEval_RestoreThread(released);
    }
    self->users--;
    if (status > 0) {
        return Py_NewRef(status == STK_END ? Py_None : Py_False);
    }
    return status == STK_OK ? native_deliver(batch) : native_raise(stk_iter_error(self->iter));
}

static PyObject *save(PyObject *module, PyObject *capsule)
{
    (void)module;
    iterator *self;
    if (!to_iterator(capsule, &self)) {
        return NULL;
    }
    const void *state;
    size_t size;
    self->users++;
    PyThreadState *released = PyEval_SaveThread();
    stk_status status = stk_iter_save(self->iter, &state, &size);
    PyEval_RestoreThread(released);
    self->users--;
    return status == STK_OK ? PyBytes_FromStringAndSize(state, (Py_ssize_t)size)
                            : native_raise(stk_iter_error(self->iter));
}

/* The reasons `unequal_steps` and `extra_unpacking`, each of which may be None. */
static PyObject *broken_promises(PyObject *module, PyObject *capsule)
{
    (void)module;
    iterator *self;
    if (!to_iterator(capsule, &self)) {
        return NULL;
    }
    const stk_promises *promises = stk_iter_promises(self->iter);
    return Py_BuildValue("zz", promises->unequal_steps, promises->extra_unpacking);
}

static PyObject *stats(PyObject *module, PyObject *arguments)
{
    (void)module;
    iterator *self;
    int should_reset;
    if (!PyArg_ParseTuple(arguments, "O&p", to_iterator, &self, &should_reset)) {
        return NULL;
    }
    stk_stats *snapshot = stk_iter_stats(self->iter);
    if (!snapshot) {
        return PyErr_NoMemory();
    }
    if (should_reset) {
        stk_iter_reset_stats(self->iter);
    }
    char *json;
    stk_error *error = NULL;
    stk_status status = stk_stats_to_json(snapshot, &json, &error);
    stk_stats_free(snapshot);
    return native_json(error, status == STK_OK ? json : NULL);
}

/* The page, or with no title the trace. */
static PyObject *write_file(PyObject *module, PyObject *arguments)
{
    (void)module;
    iterator *self;
    const char *path;
    stk_report_opts opts = {.struct_size = sizeof opts};
    if (!PyArg_ParseTuple(arguments, "O&yz", to_iterator, &self, &path, &opts.title)) {
        return NULL;
    }
    stk_error *error = NULL;
    self->users++;
    PyThreadState *released = PyEval_SaveThread();
    stk_status status = opts.title ? stk_iter_save_report(self->iter, NULL, path, &opts, &error)
                                   : stk_iter_save_trace(self->iter, path, &error);
    PyEval_RestoreThread(released);
    self->users--;
    return status == STK_OK ? Py_NewRef(Py_None) : native_raise_and_free(error);
}

/* Calls the step on `batch`, or with none only handles signals. An exception stays set, and ends
 * the search. */
static stk_status resume_python(search *running, stk_batch *batch)
{
    PyEval_RestoreThread(running->released);
    if (PyErr_Occurred() || PyErr_CheckSignals() != 0) {
        stk_batch_release(batch);
    } else if (batch) {
        PyObject *fields = native_deliver(batch);
        Py_XDECREF(fields ? PyObject_CallFunction(running->step, "N", fields) : NULL);
    }
    stk_status status = PyErr_Occurred() ? STK_E_CALLBACK : STK_OK;
    running->released = PyEval_SaveThread();
    return status;
}

static stk_status run_step(stk_batch *batch, void *user)
{
    return resume_python(user, batch);
}

static stk_status check_signals(const stk_tune_progress *progress, void *user)
{
    (void)progress;
    return resume_python(user, NULL);
}

static stk_status search_and_report(const stk_dataset *dataset, const stk_tune_opts *opts,
                                    const char *path, char **json, stk_error **error)
{
    stk_tuning *tuning;
    stk_status status = stk_tune(dataset, opts, &tuning, error);
    if (status == STK_OK && path && !tuning->is_cancelled) {
        status = stk_tuning_save_report(tuning, path, NULL, error);
    }
    status = status == STK_OK ? stk_tuning_to_json(tuning, json, error) : status;
    stk_tuning_free(tuning);
    return status;
}

static PyObject *tune(PyObject *module, PyObject *arguments)
{
    (void)module;
    stk_dataset *dataset;
    stk_iter_opts iter_opts;
    search running;
    stk_tune_opts opts = {sizeof opts, &iter_opts, .progress = check_signals, .user = &running};
    PyObject *handle;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "O&O&OOLdy", native_to_dataset, &dataset, to_options,
                          &iter_opts, &running.step, &handle, &opts.batches, &opts.seconds,
                          &path)) {
        return NULL;
    }
    opts.step = running.step == Py_None ? NULL : run_step;
    opts.stream = PyLong_AsVoidPtr(handle);
    if (PyErr_Occurred()) {
        return NULL;
    }
    char *json = NULL;
    stk_error *error = NULL;
    running.released = PyEval_SaveThread();
    stk_status status = search_and_report(dataset, &opts, *path ? path : NULL, &json, &error);
    PyEval_RestoreThread(running.released);
    if (PyErr_Occurred()) {
        stk_json_free(json);
        stk_error_free(error);
        return NULL;
    }
    return native_json(error, status == STK_OK ? json : NULL);
}

PyMethodDef native_iterator_functions[] = {
    {"close", close_iterator, METH_O, NULL},
    {"next_batch", next_batch, METH_VARARGS, NULL},
    {"open_iterator", open_iterator, METH_VARARGS, NULL},
    {"save", save, METH_O, NULL},
    {"stats", stats, METH_VARARGS, NULL},
    {"tune", tune, METH_VARARGS, NULL},
    {"broken_promises", broken_promises, METH_O, NULL},
    {"write_file", write_file, METH_VARARGS, NULL},
    {0},
};
