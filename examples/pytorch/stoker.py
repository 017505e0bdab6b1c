"""A small ctypes binding: batches of photos as PyTorch tensors that share Stoker's memory.

It finds libstoker as the system does, or at the path in STOKER_LIBRARY.
"""

import ctypes as c
import os
from collections.abc import Iterator
from typing import Any

import torch

OK, END, TIMEOUT = 0, 1, 2
F32, CHW, FLIP_HORIZONTAL, BAD_REPLACE, TAIL_KEEP, DEVICE_CUDA = 6, 3, 1, 3, 1, 2
POLL_NS = 100_000_000
MEAN = (c.c_float * 3)(123.675, 116.28, 103.53)
DEVIATION = (c.c_float * 3)(58.395, 57.12, 57.375)
# A capsule keeps only a pointer to its name.
CAPSULE_NAME = b"dltensor"


class Error(c.Structure):
    """Only the first members are needed, here and below."""

    _fields_ = (("struct_size", c.c_size_t), ("message", c.c_char_p))


class IterOptions(c.Structure):
    _fields_ = (
        ("struct_size", c.c_size_t),
        ("seed", c.c_uint64),
        ("first_epoch", c.c_int64),
        ("state", c.c_char_p),
        ("state_size", c.c_size_t),
        ("memory_limit", c.c_uint64),
        ("threads", c.c_int32),
        ("max_held", c.c_int32),
        ("device", c.c_int32),
        ("device_index", c.c_int32),
    )


def load_library() -> c.CDLL:
    library = c.CDLL(os.environ.get("STOKER_LIBRARY", "libstoker.so.1"))
    handle, text, i32, i64 = c.c_void_p, c.c_char_p, c.c_int32, c.c_int64
    signatures: dict[str, tuple[Any, ...]] = {
        "stk_from_path": (handle, text, handle),
        "stk_ds_decode_random_crop": (handle, handle, text, i64, i64, handle, handle),
        "stk_ds_random_flip": (handle, handle, text, i32, c.c_double, handle),
        "stk_ds_normalize": (handle, handle, text, i32, handle, handle, i32, i32, handle),
        "stk_ds_on_bad_sample": (handle, handle, i32, handle),
        "stk_ds_shuffle": (handle, handle, handle),
        "stk_ds_batch": (handle, handle, i64, i32, handle),
        "stk_ds_repeat": (handle, handle, i64),
        "stk_ds_release": (None, handle),
        "stk_iter_open": (handle, handle, handle),
        "stk_iter_wait": (i32, handle, i64),
        "stk_iter_next_on": (i32, handle, handle, handle),
        "stk_iter_error": (c.POINTER(Error), handle),
        "stk_iter_close": (None, handle),
        "stk_batch_to_dlpack_unversioned": (i32, handle, text, handle, handle),
        "stk_batch_release": (None, handle),
    }
    for name, (result, *arguments) in signatures.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


stk = load_library()
new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)


def open_photos(path: str, side: int, batch: int, epochs: int, device: torch.device) -> Any:
    data = stk.stk_from_path(os.fsencode(path), None)
    data = stk.stk_ds_decode_random_crop(data, b"image", side, side, None, None)
    data = stk.stk_ds_random_flip(data, b"image", FLIP_HORIZONTAL, 0.5, None)
    data = stk.stk_ds_normalize(data, b"image", 3, MEAN, DEVIATION, F32, CHW, None)
    data = stk.stk_ds_on_bad_sample(data, BAD_REPLACE, None)
    data = stk.stk_ds_batch(stk.stk_ds_shuffle(data, None), batch, TAIL_KEEP, None)
    data = stk.stk_ds_repeat(data, epochs)
    # A batch is held for as long as any tensor on it lives, and Python may keep a few.
    options = IterOptions(struct_size=c.sizeof(IterOptions), max_held=8)
    if device.type == "cuda":
        options.device, options.device_index = DEVICE_CUDA, device.index or 0
    iterator = stk.stk_iter_open(data, c.byref(options))
    stk.stk_ds_release(data)
    return iterator


def tensor_of(batch: c.c_void_p, field: bytes) -> torch.Tensor:
    exported = c.c_void_p()
    if stk.stk_batch_to_dlpack_unversioned(batch, field, c.byref(exported), None) != OK:
        raise RuntimeError(f"cannot export the field {field.decode()}; does the data have it?")
    return torch.from_dlpack(new_capsule(exported, CAPSULE_NAME, None))


def batches(
    path: str, side: int, batch: int, epochs: int, device: torch.device
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Images and labels. On a GPU they are ready for work on PyTorch's current stream."""
    iterator = open_photos(path, side, batch, epochs, device)
    try:
        while True:
            # Python handles Ctrl-C only between calls, so no call may wait for long.
            while stk.stk_iter_wait(iterator, POLL_NS) == TIMEOUT:
                pass
            is_gpu = device.type == "cuda"
            stream = torch.cuda.current_stream(device).cuda_stream if is_gpu else None
            taken = c.c_void_p()
            status = stk.stk_iter_next_on(iterator, stream, c.byref(taken))
            if status == END:
                return
            if status != OK:
                raise RuntimeError(os.fsdecode(stk.stk_iter_error(iterator).contents.message))
            try:
                tensors = tensor_of(taken, b"image"), tensor_of(taken, b"label")
            finally:
                stk.stk_batch_release(taken)
            yield tensors
    finally:
        stk.stk_iter_close(iterator)
