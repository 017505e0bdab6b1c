/* Hands batches to Python. A field that shares a batch's memory keeps the whole batch. */
#include "lib/python/native/native.h"

#define BATCH "stoker.batch"
#define DLPACK "dltensor"
#define VERSIONED_DLPACK "dltensor_versioned"

enum {
    SMALL_BYTES = 64 * 1024,
    SMALL_PART_OF_LARGEST = 64
};

/* The start of DLPack's two structs, as far as their deleters. */
struct DLManagedTensorVersioned {
    uint32_t version[2];
    void *context;
    void (*deleter)(struct DLManagedTensorVersioned *tensor);
};
struct DLManagedTensor {
    uint64_t view[6];
    void *context;
    void (*deleter)(struct DLManagedTensor *tensor);
};

static void release_batch(PyObject *capsule)
{
    stk_batch_release(PyCapsule_GetPointer(capsule, BATCH));
}

static size_t largest_field(const stk_batch *batch)
{
    size_t largest = 0;
    for (int32_t index = 0; index < stk_batch_field_count(batch); index++) {
        size_t bytes = stk_batch_field_at(batch, index)->bytes;
        largest = bytes > largest ? bytes : largest;
    }
    return largest;
}

/* Such fields are copied, which costs next to nothing, so that labels can be kept by themselves. */
static bool is_small(const stk_tensor *field, size_t largest)
{
    return field->bytes < largest &&
           (field->bytes <= SMALL_BYTES || field->bytes <= largest / SMALL_PART_OF_LARGEST);
}

/* An array; or, for what NumPy cannot hold, the arguments of a stoker.Tensor. */
static PyObject *deliver_field(PyObject *batch, const stk_tensor *field, bool should_copy)
{
    bool is_on_device = field->device == STK_DEVICE_CUDA;
    if (!is_on_device && field->dtype != STK_BF16) {
        return native_array(field, should_copy ? NULL : batch);
    }
    return Py_BuildValue("(OsNsii)", batch, field->name, native_shape(field->shape, field->ndim),
                         stk_dtype_name(field->dtype), is_on_device ? field->device_index : -1,
                         should_copy);
}

PyObject *native_deliver(stk_batch *batch)
{
    PyObject *capsule = PyCapsule_New(batch, BATCH, release_batch);
    if (!capsule) {
        stk_batch_release(batch);
        return NULL;
    }
    size_t largest = largest_field(batch);
    PyObject *fields = PyDict_New();
    for (int32_t index = 0; fields && index < stk_batch_field_count(batch); index++) {
        const stk_tensor *field = stk_batch_field_at(batch, index);
        PyObject *value = deliver_field(capsule, field, is_small(field, largest));
        if (!value || PyDict_SetItemString(fields, field->name, value) != 0) {
            Py_CLEAR(fields);
        }
        Py_XDECREF(value);
    }
    Py_DECREF(capsule);
    return fields;
}

/* An importer renames the capsule, and then calls the deleter itself. */
static void delete_unused(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, VERSIONED_DLPACK)) {
        struct DLManagedTensorVersioned *tensor = PyCapsule_GetPointer(capsule, VERSIONED_DLPACK);
        tensor->deleter(tensor);
    } else if (PyCapsule_IsValid(capsule, DLPACK)) {
        struct DLManagedTensor *tensor = PyCapsule_GetPointer(capsule, DLPACK);
        tensor->deleter(tensor);
    }
}

static PyObject *to_dlpack(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *capsule;
    const char *name;
    int is_versioned;
    stk_batch *batch;
    if (!PyArg_ParseTuple(arguments, "Osp", &capsule, &name, &is_versioned) ||
        !(batch = PyCapsule_GetPointer(capsule, BATCH))) {
        return NULL;
    }
    stk_error *error = NULL;
    struct DLManagedTensorVersioned *versioned = NULL;
    struct DLManagedTensor *unversioned = NULL;
    if ((is_versioned ? stk_batch_to_dlpack(batch, name, &versioned, &error)
                      : stk_batch_to_dlpack_unversioned(batch, name, &unversioned, &error))) {
        return native_raise_and_free(error);
    }
    return is_versioned ? PyCapsule_New(versioned, VERSIONED_DLPACK, delete_unused)
                        : PyCapsule_New(unversioned, DLPACK, delete_unused);
}

static PyObject *use_on(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *capsule;
    PyObject *handle;
    stk_batch *batch;
    if (!PyArg_ParseTuple(arguments, "OO", &capsule, &handle) ||
        !(batch = PyCapsule_GetPointer(capsule, BATCH))) {
        return NULL;
    }
    void *stream = PyLong_AsVoidPtr(handle);
    if (PyErr_Occurred()) {
        return NULL;
    }
    stk_error *error = NULL;
    return stk_batch_use_on(batch, stream, &error) ? native_raise_and_free(error)
                                                   : Py_NewRef(Py_None);
}

PyMethodDef native_batch_functions[] = {
    {"to_dlpack", to_dlpack, METH_VARARGS, NULL},
    {"use_on", use_on, METH_VARARGS, NULL},
    {0},
};
