/* Between the library's tensors and NumPy's arrays. Only this file sees NumPy. */
#include "lib/python/native/native.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

_Static_assert(sizeof(npy_intp) == sizeof(int64_t), "shapes are shared with NumPy as they are");

bool native_import_numpy(void)
{
    return _import_array() == 0;
}

static PyArray_Descr *numpy_type(stk_dtype dtype)
{
    static const int types[] = {
        [STK_U8] = NPY_UINT8,    [STK_I8] = NPY_INT8,     [STK_U16] = NPY_UINT16,
        [STK_I16] = NPY_INT16,   [STK_U32] = NPY_UINT32,  [STK_I32] = NPY_INT32,
        [STK_U64] = NPY_UINT64,  [STK_I64] = NPY_INT64,   [STK_F16] = NPY_FLOAT16,
        [STK_F32] = NPY_FLOAT32, [STK_F64] = NPY_FLOAT64, [STK_BOOL] = NPY_BOOL,
    };
    if (dtype == STK_BF16 || dtype < STK_U8 || dtype > STK_BOOL) {
        PyErr_Format(PyExc_TypeError, "NumPy has no %s; cast the field", stk_dtype_name(dtype));
        return NULL;
    }
    return PyArray_DescrFromType(types[dtype]);
}

PyObject *native_array(const stk_tensor *tensor, PyObject *owner)
{
    PyArray_Descr *type = numpy_type(tensor->dtype);
    PyObject *array =
        type ? PyArray_NewFromDescr(&PyArray_Type, type, tensor->ndim, tensor->shape, NULL,
                                    owner ? tensor->data : NULL, owner ? NPY_ARRAY_CARRAY : 0, NULL)
             : NULL;
    if (array && owner && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(owner)) != 0) {
        Py_CLEAR(array);
    }
    if (array && !owner && tensor->bytes > 0) {
        memcpy(PyArray_DATA((PyArrayObject *)array), tensor->data, tensor->bytes);
    }
    return array;
}

PyObject *native_view(PyObject *value, stk_dtype dtype, stk_tensor *view)
{
    PyArray_Descr *type = numpy_type(dtype);
    PyArrayObject *array =
        type ? (PyArrayObject *)PyArray_FromAny(value, type, 0, 0, NPY_ARRAY_IN_ARRAY, NULL) : NULL;
    if (array) {
        *view = (stk_tensor){
            .data = PyArray_DATA(array),
            .shape = PyArray_DIMS(array),
            .bytes = (size_t)PyArray_SIZE(array) * stk_dtype_size(dtype),
            .ndim = PyArray_NDIM(array),
            .dtype = dtype,
        };
    }
    return (PyObject *)array;
}

PyObject *native_shape(const int64_t *shape, int32_t ndim)
{
    return PyArray_IntTupleFromIntp(ndim, shape);
}
