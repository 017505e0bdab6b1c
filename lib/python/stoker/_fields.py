"""The types and shapes of fields, and Python's values as arrays that fit them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

ANY_SIZE = -1  # STK_DIM_ANY
TEXT = 4  # STK_CONTENT_TEXT
ANNOTATIONS = range(5, 9)  # STK_CONTENT_ENCODED_MASK to STK_CONTENT_KEYPOINTS
PER_BOX = 2  # STK_FIELD_PER_BOX

# Stoker's names for types, and those of NumPy and PyTorch.
LONG_NAMES = {"bool": "bool", "bf16": "bfloat16"} | {
    f"{kind[0]}{bits}": f"{kind}{bits}"
    for kind in ("uint", "int", "float")
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("float", 8)
}
SHORT_NAMES = {long: short for short, long in LONG_NAMES.items()}


class Field(NamedTuple):
    """One part of a sample. In `shape`, None is a size that differs from sample to sample.

    `content` and `flags` are the STK_CONTENT_* and STK_FIELD_* of the C header.
    """

    dtype: str
    shape: tuple[int | None, ...] = ()
    content: int = 0
    flags: int = 0

    def __repr__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape)
        return "text" if self.content == TEXT else self.dtype + (f"[{sizes}]" if sizes else "")


def dtype_name(dtype: Any) -> str:
    """Stoker's name for one of its own types, or of NumPy's or PyTorch's."""
    name = np.dtype(dtype).name if isinstance(dtype, type | np.dtype) else str(dtype)
    name = name.removeprefix("torch.")
    if name not in LONG_NAMES and name not in SHORT_NAMES:
        raise TypeError(f"{name} is none of the types {', '.join(LONG_NAMES)}")
    return SHORT_NAMES.get(name, name)


def declared(given: Any) -> Field:
    """From a type, a (type, shape), or a Field. Python's str and bytes are types too."""
    if given is str or given is bytes:
        return Field("u8", (None,), TEXT if given is str else 0)
    field = Field(*given) if isinstance(given, tuple) else Field(given)
    return field._replace(dtype=dtype_name(field.dtype), shape=tuple(field.shape))


def keep_mark(field: Field, before: Field | None) -> Field:
    """A map's result goes on following its image, as the field that it replaces did."""
    if not before or field.content or field.flags or len(field.shape) != len(before.shape):
        return field
    is_marked = before.content in ANNOTATIONS or before.flags & PER_BOX
    return field._replace(content=before.content, flags=before.flags) if is_marked else field


def to_library(fields: Mapping[str, Field]) -> list[tuple[str, str, tuple[int, ...], int, int]]:
    return [
        (name, dtype, tuple(ANY_SIZE if size is None else size for size in shape), content, flags)
        for name, (dtype, shape, content, flags) in fields.items()
    ]


def from_library(fields: Sequence[tuple[str, str, tuple[int, ...], int, int]]) -> dict[str, Field]:
    return {
        name: Field(dtype, tuple(None if size == ANY_SIZE else size for size in shape), *rest)
        for name, dtype, shape, *rest in fields
    }


def as_array(name: str, value: Any) -> Array:
    if isinstance(value, str | bytes | bytearray):
        return np.frombuffer(value.encode() if isinstance(value, str) else value, np.uint8)
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f'"{name}" must be numbers, and is {type(value).__name__} of {array.dtype}')
    return array


def inferred(name: str, values: Sequence[Any]) -> Field:
    """The field that holds all of `values`, and fixes each size on which they agree."""
    if isinstance(values[0], str | bytes | bytearray):
        return declared(str if isinstance(values[0], str) else bytes)
    arrays = [as_array(name, value) for value in values]
    if len({array.ndim for array in arrays}) > 1:
        shapes = sorted({array.shape for array in arrays})
        raise ValueError(f'"{name}" needs one number of axes, and has the shapes {shapes}')
    # NumPy takes an empty list for floats.
    dtype = np.result_type(*[array.dtype for array in arrays if array.size] or [arrays[0].dtype])
    axes = zip(*(array.shape for array in arrays), strict=True)
    return Field(dtype_name(dtype), tuple(a[0] if len(set(a)) == 1 else None for a in axes))


def fitted(name: str, value: Any, field: Field, parameter: str) -> Array:
    """`value` in the field's type. Only a floating-point type may round."""
    array = as_array(name, value)
    result = array.astype(LONG_NAMES[field.dtype], copy=False)
    is_exact = result is array or result.dtype.kind == "f" or np.array_equal(result, array)
    has_shape = array.shape == field.shape or (
        array.ndim == len(field.shape)
        and all(size in (None, seen) for size, seen in zip(field.shape, array.shape, strict=True))
    )
    if not (is_exact and has_shape):
        raise ValueError(
            f'"{name}" is {Field(dtype_name(array.dtype), array.shape)!r}, which does not fit its'
            f" field, {field!r}; declare one that fits every sample with {parameter}="
            f'{{"{name}": (dtype, shape)}}, where None is a size that varies'
        )
    return result
