/* The module, and the conversions of errors and texts. */
#include "lib/python/native/native.h"

PyObject *native_text(const char *text)
{
    if (!text) {
        return Py_NewRef(Py_None);
    }
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

PyObject *native_error(const stk_error *error)
{
    PyObject *errors = PyImport_ImportModule("stoker._errors");
    if (!errors) {
        return NULL;
    }
    PyObject *made = PyObject_CallMethod(
        errors, "from_library", "NsNNNLi", native_text(error->message),
        stk_status_name(error->status), native_text(error->stage), native_text(error->origin),
        native_text(error->cause), (long long)error->record, error->os_error);
    Py_DECREF(errors);
    return made;
}

PyObject *native_raise(const stk_error *error)
{
    PyObject *made = native_error(error);
    if (made) {
        PyErr_SetObject((PyObject *)Py_TYPE(made), made);
        Py_DECREF(made);
    }
    return NULL;
}

PyObject *native_raise_and_free(stk_error *error)
{
    native_raise(error);
    stk_error_free(error);
    return NULL;
}

bool native_append(PyObject *list, PyObject *item)
{
    bool is_added = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return is_added;
}

PyObject *native_json(stk_error *error, char *json)
{
    PyObject *text = json ? native_text(json) : native_raise_and_free(error);
    stk_json_free(json);
    return text;
}

const char **native_texts(PyObject *list)
{
    Py_ssize_t count = PyList_Size(list);
    const char **texts = PyMem_Calloc((size_t)count + 1, sizeof *texts);
    if (!texts) {
        PyErr_NoMemory();
        return NULL;
    }
    for (Py_ssize_t index = 0; index < count; index++) {
        if (!PyArg_Parse(PyList_GetItem(list, index), "s", &texts[index])) {
            PyMem_Free((void *)texts);
            return NULL;
        }
    }
    return texts;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "stoker._native",
                                     .m_size = -1};
    PyObject *module = native_import_numpy() ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddStringConstant(module, "version", stk_version()) ||
                   PyModule_AddFunctions(module, native_batch_functions) ||
                   PyModule_AddFunctions(module, native_dataset_functions) ||
                   PyModule_AddFunctions(module, native_iterator_functions) ||
                   PyModule_AddFunctions(module, native_plugin_functions) ||
                   PyModule_AddFunctions(module, native_user_functions))) {
        Py_CLEAR(module);
    }
    return module;
}
