"""Sources whose data is in Python objects."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stoker import _callbacks, _fields, _native
from stoker._callbacks import Callback, Columns, Samples
from stoker._dataset import Dataset
from stoker._errors import BadSample
from stoker._fields import Array, Field


def from_arrays(arrays: Mapping[str, Any] | None = None, /, **more: Any) -> Dataset:
    """A sample for each row of the named arrays, as in from_arrays(data=x, label=y).

    An array in C order is not copied, and must not change while it is in use. A SciPy CSR matrix
    called NAME gives batches with NAME_values, NAME_indices and NAME_offsets, which are CSR too.
    """
    parts: dict[str, tuple[Array, Array | None]] = {}
    lengths, sparse = {}, []
    for name, given in {**(arrays or {}), **more}.items():
        if hasattr(given, "tocsr"):
            offsets = _csr_offsets(name, given)
            parts[f"{name}_values"] = (given.data, offsets)
            parts[f"{name}_indices"] = (given.indices, offsets)
            lengths[name] = len(offsets) - 1
            sparse.append(name)
        else:
            array = _fields.as_array(name, given)
            if array.ndim == 0:
                raise ValueError(f'"{name}" is one number, and needs a row for each sample')
            parts[name], lengths[name] = (array, None), len(array)
    if len(set(lengths.values())) != 1:
        raise ValueError(f"it needs arrays with equally many rows, and they have {lengths}")
    fields = {
        name: Field(_fields.dtype_name(array.dtype), array.shape[1:] if ends is None else (None,))
        for name, (array, ends) in parts.items()
    }
    values, offsets_of_all = map(list, zip(*parts.values(), strict=True))
    length = max(lengths.values())
    data = Dataset(_native.from_arrays(_fields.to_library(fields), values, offsets_of_all, length))
    for name in sparse:
        data = data.ragged([f"{name}_values", f"{name}_indices"], f"{name}_offsets")
    return data


def _csr_offsets(name: str, matrix: Any) -> Array:
    if matrix.format != "csr" or len(matrix.shape) != 2:
        raise TypeError(f'"{name}" must be a sparse matrix in CSR form; use its tocsr()')
    offsets = np.array(matrix.indptr, np.int64)
    if offsets[-1] > min(len(matrix.data), len(matrix.indices)):
        raise ValueError(f'the rows of "{name}" end beyond its values')
    return offsets


def from_sequence(
    items: Any,
    fields: Sequence[str] | Mapping[str, Any] | None = None,
    *,
    strips: bool = False,
    fingerprint: int = 0,
) -> Dataset:
    """A sample for each item of anything with len() and [], such as a PyTorch dataset.

    Args:
        items: Each is a dict, a tuple or one value, of arrays, numbers, str, bytes or PIL images.
            Several threads read them at once.
        fields: The names of a tuple's parts, or the keys to take from a dict. By default one value
            is `data`, and a pair `data` and `label`. A dict gives each name its dtype, or (dtype,
            shape); otherwise a few items are read now, to find them.
        strips: Reads up to 64 items at once, through `__getitems__` if there is one.
        fingerprint: Change it with the data, so that older saved state is refused.
    """
    length = len(items)
    names = [fields] if isinstance(fields, str) else None if fields is None else list(fields)
    if isinstance(fields, Mapping):
        outputs = {name: _fields.declared(given) for name, given in fields.items()}
    else:
        examples = _columns(_examples(items, length), names)
        outputs = {name: _fields.inferred(name, values) for name, values in examples.items()}
    read_many = getattr(items, "__getitems__", None) if strips else None

    def compute(samples: Samples) -> Columns:
        records = [sample[0] for sample in samples]
        read = read_many(records) if read_many else [items[record] for record in records]
        return _callbacks.fit_columns(_columns(read, list(outputs)), outputs, "fields")

    callback = Callback(type(items).__name__, compute)
    settings = callback.for_library(False, strips, fingerprint)
    handle = _native.from_callback(_fields.to_library(outputs), length, settings)
    return Dataset(handle, callback=callback)


def _examples(items: Any, length: int) -> list[Any]:
    """Good items from all over the sequence."""
    examples, failure = [], None
    count = min(length, _callbacks.EXAMPLES)
    for number in range(count):
        try:
            examples.append(items[number * length // count])
        except BadSample as bad:
            failure = bad
    if not examples:
        raise ValueError("there is no good item to look at; declare the fields") from failure
    return examples


def _columns(items: Sequence[Any], names: Sequence[str] | None) -> dict[str, list[Any]]:
    if isinstance(items[0], Mapping):
        return {name: [item[name] for item in items] for name in names or items[0]}
    # A list is one value, unless several are expected.
    kinds = tuple | list if names and len(names) > 1 else tuple
    rows = [item if isinstance(item, kinds) else (item,) for item in items]
    names = names or ("data", "label")[: len(rows[0])]
    if wrong := [len(row) for row in rows if len(row) != len(names)]:
        raise ValueError(f"an item has {wrong[0]} parts for {list(names)}; name each in `fields`")
    return {name: [row[place] for row in rows] for place, name in enumerate(names)}
