"""The fields of a batch, as a framework's tensors."""

import functools
import importlib
import re
import sys
from collections.abc import Sequence
from typing import Any

from stoker import _native
from stoker._cursor import ON_HOST
from stoker._errors import Error

DLPACK_CPU, DLPACK_CUDA = 1, 2
NO_STREAM, DEFAULT_STREAM = -1, 1
FRAMEWORKS = ("torch", "numpy", "dlpack")


class Tensor:
    """A field that NumPy cannot hold: one on a GPU, or in bf16. Give it to any from_dlpack()."""

    def __init__(
        self, batch: "_native.Batch", name: str, shape: tuple[int, ...], dtype: str, device: int
    ) -> None:
        self._batch, self._name, self._device = batch, name, device
        self.shape, self.dtype = shape, dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        place = "cpu" if self._device == ON_HOST else f"cuda:{self._device}"
        return f"<stoker.Tensor: {self._name} {self.dtype}{list(self.shape)} on {place}>"

    def __dlpack_device__(self) -> tuple[int, int]:
        return (DLPACK_CPU, 0) if self._device == ON_HOST else (DLPACK_CUDA, self._device)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a stoker.Tensor can only be shared where it is, and not copied")
        if stream != NO_STREAM:
            _native.use_on(self._batch, 0 if stream in (None, DEFAULT_STREAM) else stream or 0)
        return _native.to_dlpack(self._batch, self._name, (max_version or (0,))[0] >= 1)


class Delivery:
    """How a loader's batches reach its user: the framework, the device, and dicts or tuples."""

    def __init__(self, framework: str | None, device: object, names: Sequence[str] | None) -> None:
        place = re.fullmatch(r"cpu(?::0)?|(cuda)(?::(\d+))?", str(device))
        if not place:
            raise ValueError(f'the device must be "cpu", "cuda" or "cuda:N", and is "{device}"')
        if framework not in (None, *FRAMEWORKS):
            raise ValueError(f'the framework must be one of {FRAMEWORKS}, and is "{framework}"')
        if framework == "numpy" and place[1]:
            raise ValueError('NumPy has no arrays on a GPU; use the framework "torch" or "dlpack"')
        self._names = names
        self._torch: Any = None
        if framework == "torch" or (framework is None and sys.modules.get("torch")):
            self._torch = importlib.import_module("torch")
        self._is_on_gpu, self._number = bool(place[1]), place[2]

    @functools.cached_property
    def device_index(self) -> int:
        """Asking PyTorch starts CUDA, after which it cannot fork. So that waits for first use."""
        if not self._is_on_gpu:
            return ON_HOST
        if not self._number and self._torch and self._torch.cuda.is_available():
            return int(self._torch.cuda.current_device())
        return int(self._number or 0)

    def stream(self) -> int | None:
        """The stream for which the next batch must be ready. With None, it is for every stream."""
        if not (self._is_on_gpu and self._torch):
            return None
        return int(self._torch.cuda.current_stream(self.device_index).cuda_stream)

    def deliver(self, fields: dict[str, Any]) -> Any:
        for name in self._names or fields:
            value = fields.get(name)
            if value is None:
                raise Error(f'a batch has no field "{name}"; it has {", ".join(fields)}')
            if type(value) is tuple:
                fields[name] = self._lend(*value)
            elif self._torch:
                fields[name] = self._torch.from_numpy(value)
        return tuple([fields[name] for name in self._names]) if self._names else fields

    def _lend(self, *arguments: Any) -> Any:
        *description, should_copy = arguments
        tensor = Tensor(*description)
        if not self._torch:
            return tensor
        shared = self._torch.from_dlpack(tensor)
        return shared.clone() if should_copy else shared
