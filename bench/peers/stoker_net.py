"""As much of stoker/net.h, through ctypes, as the comparisons with PyTorch need."""

import ctypes as c
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

BUILT_LIBRARY = Path(__file__).resolve().parents[2] / "build/lib/train/libstoker-train.so.1"
DTYPES = {"uint8": 1, "int32": 2, "int64": 3, "float32": 6}
ROUND_UP, PEEPHOLES = 2, 4
NO_DROPOUT = 2
NO_TRAINING, BLAS_ONLY = 1, 4
TRAIN, EVALUATE, PREDICT = 1, 2, 3
IGNORED_TARGET = -100

Shape = c.POINTER(c.c_int64)


def struct(**groups: str) -> Any:
    """A struct that starts with struct_size. Each keyword is a type, and its value the members."""
    members: list[tuple[str, Any]] = [("struct_size", c.c_size_t)]
    for kind, names in groups.items():
        member_type = Shape if kind == "shape" else getattr(c, f"c_{kind}")
        members += [(name, member_type) for name in names.split()]
    return type("Struct", (c.Structure,), {"_fields_": members})


Tensor = struct(
    char_p="name", void_p="data", shape="shape strides", size_t="bytes", int32="ndim dtype at gpu"
)
Error = struct(char_p="message")
Info = struct(
    char_p="kernels", int64="max_rows parameters", uint64="peak_bytes value_bytes thread_bytes"
)
Result = struct(double="loss_sum", int64="rows")
LayerInfo = struct(
    char_p="name kind", shape="shape", int64="ndim parameters", double="forward backward"
)
InputOpts = struct(char_p="length_field", uint64="flags")
LayerOpts = struct(uint64="flags")
ConvOpts = struct(int32="stride padding dilation groups", uint64="flags")
PoolOpts = struct(int32="stride padding", uint64="flags")
LrnOpts = struct(double="alpha beta k")
ModelOpts = struct(
    char_p="input_field label_field length_field",
    shape="shape",
    int64="ndim classes hidden vocabulary",
    uint64="flags",
)
PlanOpts = struct(uint64="seed flags", int32="threads device")

RETURNS = {
    "new": c.c_void_p,
    "model": c.c_void_p,
    "error": c.POINTER(Error),
    "describe": c.POINTER(Info),
    "last_result": c.POINTER(Result),
    "layer_at": c.POINTER(LayerInfo),
    "tensor_at": c.POINTER(Tensor),
    "gradient": c.POINTER(Tensor),
}


@functools.cache
def library() -> c.CDLL:
    loaded = c.CDLL(os.environ.get("LIBSTOKER_TRAIN", str(BUILT_LIBRARY)))
    for name, result in RETURNS.items():
        getattr(loaded, f"stk_net_{name}").restype = result
    return loaded


def opts(kind: Any, **members: object) -> Any:
    return c.pointer(kind(struct_size=c.sizeof(kind), **members))


def axes(shape: Sequence[int]) -> Any:
    return (c.c_int64 * len(shape))(*shape)


def to_c(argument: object) -> object:
    # A 64-bit register also carries any narrower integer.
    if isinstance(argument, int):
        return c.c_int64(argument)
    if isinstance(argument, float):
        return c.c_double(argument)
    return argument.encode() if isinstance(argument, str) else argument


def view(tensor: Any) -> Array:
    numbers = c.cast(tensor.data, c.POINTER(c.c_float))
    return np.ctypeslib.as_array(numbers, tuple(tensor.shape[: tensor.ndim]))


class Net:
    """`net("relu", "name", value)` calls stk_net_relu(), and raises the net's error."""

    def __init__(self, model: str | None = None, **options: object) -> None:
        if model:
            handle = library().stk_net_model(model.encode(), opts(ModelOpts, **options))
        else:
            handle = library().stk_net_new()
        self.handle = c.c_void_p(handle)
        self.rows = 0

    def __call__(self, function: str, *arguments: object) -> Any:
        result = getattr(library(), f"stk_net_{function}")(self.handle, *map(to_c, arguments))
        if error := library().stk_net_error(self.handle):
            raise RuntimeError(error.contents.message.decode())
        return result

    def close(self) -> None:
        library().stk_net_free(self.handle)

    def shape(self, value: int) -> tuple[int, ...]:
        layer = self("layer_at", value).contents
        return tuple(layer.shape[: layer.ndim])

    def layers(self) -> Iterator[Any]:
        return (self("layer_at", index).contents for index in range(self("layer_count")))

    def tensors(self) -> dict[str, Array]:
        tensors = (self("tensor_at", index).contents for index in range(self("tensor_count")))
        return {tensor.name.decode(): view(tensor) for tensor in tensors}

    def gradients(self) -> dict[str, Array]:
        found = {name: self("gradient", name) for name in self.tensors()}
        return {name: view(tensor.contents) for name, tensor in found.items() if tensor}

    def forward(self, fields: Mapping[str, Array], mode: int = TRAIN) -> float:
        """Returns the sum of the rows' losses. The last field tells the number of rows."""
        tensors = [
            opts(
                Tensor,
                name=name.encode(),
                data=array.ctypes.data,
                shape=axes(array.shape),
                ndim=array.ndim,
                dtype=DTYPES[array.dtype.name],
            )
            for name, array in fields.items()
        ]
        self.rows = len(list(fields.values())[-1])
        self(
            "forward_tensors",
            (c.POINTER(Tensor) * (len(tensors) + 1))(*tensors),
            self.rows,
            mode,
            None,
        )
        return float(self("last_result").contents.loss_sum)

    def write(self, function: str, path: Path) -> None:
        """`function` is "save" or "export"."""
        if status := self(function, str(path), None, None):
            raise RuntimeError(f"{path}: stk_net_{function}() gave the status {status}")

    def read(self, value: int, function: str = "read") -> Array:
        numbers = np.empty((self.rows, *self.shape(value)), np.float32)
        self(function, value, c.c_void_p(numbers.ctypes.data), numbers.size)
        return numbers
