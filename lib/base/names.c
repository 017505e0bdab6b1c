/* The names and sizes of the constants in core.h. */
#include <stoker/core.h>

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {
    [0] = {"unknown", 0},   [STK_U8] = {"u8", 1},     [STK_I32] = {"i32", 4},
    [STK_I64] = {"i64", 8}, [STK_F16] = {"f16", 2},   [STK_BF16] = {"bf16", 2},
    [STK_F32] = {"f32", 4}, [STK_F64] = {"f64", 8},   [STK_I8] = {"i8", 1},
    [STK_I16] = {"i16", 2}, [STK_U16] = {"u16", 2},   [STK_U32] = {"u32", 4},
    [STK_U64] = {"u64", 8}, [STK_BOOL] = {"bool", 1},
};

static size_t dtype_row(stk_dtype dtype)
{
    return dtype > 0 && (size_t)dtype < sizeof dtypes / sizeof *dtypes ? (size_t)dtype : 0;
}

size_t stk_dtype_size(stk_dtype dtype)
{
    return dtypes[dtype_row(dtype)].size;
}

const char *stk_dtype_name(stk_dtype dtype)
{
    return dtypes[dtype_row(dtype)].name;
}

const char *stk_status_name(stk_status status)
{
#define NAME(constant)                                                                             \
    case constant:                                                                                 \
        return #constant
    switch (status) {
        NAME(STK_OK);
        NAME(STK_END);
        NAME(STK_TIMEOUT);
        NAME(STK_E_INVALID);
        NAME(STK_E_NOMEM);
        NAME(STK_E_IO);
        NAME(STK_E_DATA);
        NAME(STK_E_DEVICE);
        NAME(STK_E_UNSUPPORTED);
        NAME(STK_E_STATE);
        NAME(STK_E_BUSY);
        NAME(STK_E_CANCELLED);
        NAME(STK_E_CALLBACK);
        NAME(STK_E_DIVERGED);
    default:
        return "unknown status";
    }
#undef NAME
}

const char *stk_version(void)
{
    return STKI_VERSION;
}
