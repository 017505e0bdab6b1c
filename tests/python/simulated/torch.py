"""As much of PyTorch as bench/gpu/python_streams.py uses, on the CUDA simulator.

The simulator runs a stream's work as late as it may, so a copy sees whatever has happened to its
memory by then. With HIDE_STREAM set, Stoker is told of the wrong stream.
"""

import atexit
import contextlib
import ctypes as c
import os
import types

import numpy as np

TO_HOST, ON_DEVICE, NON_BLOCKING, PINNED = 2, 3, 1, 0

runtime = c.CDLL(None)
to_free = []


def call(name, *arguments):
    status = getattr(runtime, name)(*(c.c_void_p(a) if type(a) is int else a for a in arguments))
    assert status == 0, f"{name} gave {status}"


def create(name, undo, *arguments):
    handle = c.c_void_p()
    call(name, c.byref(handle), *arguments)
    to_free.append((undo, handle.value))
    return handle.value


@atexit.register
def free_all():
    for name, handle in reversed(to_free):
        call(name, handle)


class Stream:
    def __init__(self, handle=None):
        self.cuda_stream = handle
        if handle is None:
            self.cuda_stream = create(
                "cudaStreamCreateWithFlags", "cudaStreamDestroy", NON_BLOCKING
            )


streams = [Stream(0)]


@contextlib.contextmanager
def use_stream(stream):
    streams.append(stream)
    yield
    streams.pop()


def told_stream(_device=None):
    return streams[0 if "HIDE_STREAM" in os.environ else -1]


cuda = types.SimpleNamespace(
    Stream=Stream,
    stream=use_stream,
    current_stream=told_stream,
    default_stream=lambda: streams[0],
    is_available=lambda: True,
    current_device=lambda: 0,
    _sleep=lambda _cycles: None,
)


class Tensor:
    def __init__(self, address, shape, dtype, owner=None):
        self.address, self.shape, self.dtype, self.owner = address, shape, dtype, owner
        self.size = int(np.prod(shape)) * dtype.itemsize

    def copy_to(self, address, kind):
        call("cudaMemcpyAsync", address, self.address, self.size, kind, streams[-1].cuda_stream)
        return Tensor(address, self.shape, self.dtype)

    def clone(self):
        return self.copy_to(create("cudaMalloc", "cudaFree", self.size), ON_DEVICE)

    def cpu(self):
        copy = self.copy_to(create("cudaHostAlloc", "cudaFreeHost", self.size, PINNED), TO_HOST)
        call("cudaStreamSynchronize", streams[-1].cuda_stream)
        return copy

    def numpy(self):
        return np.frombuffer(c.string_at(self.address, self.size), self.dtype).reshape(self.shape)


class HostTensor(np.ndarray):
    def cpu(self):
        return self

    def numpy(self):
        return np.asarray(self)


def from_numpy(array):
    return array.view(HostTensor)


def from_dlpack(source):
    """The capsule stays unused, so that dropping it runs the deleter."""
    assert source.__dlpack_device__() == (2, 0)
    capsule = source.__dlpack__(stream=told_stream().cuda_stream or 1)
    open_capsule = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)
    tensor = open_capsule(("PyCapsule_GetPointer", c.pythonapi))(capsule, b"dltensor")
    kind, bits = source.dtype[0], source.dtype[1:]
    dtype = np.dtype(bool if source.dtype == "bool" else f"{kind}{int(bits) // 8}")
    return Tensor(c.c_void_p.from_address(tensor).value, source.shape, dtype, capsule)
