"""Checks that the Python package orders its tensors on PyTorch's current stream.

The stream is kept busy, so each batch is dropped long before the copy that was queued on it runs.
If its memory were reused too soon, or read before its upload, the copy would hold other rows.
A last check compares fields of every kind with those that the CPU delivers.
"""

import sys
from typing import Any

import numpy as np
import stoker
import torch

ROWS, COLUMNS, BATCH = 1024, 4096, 16
BUSY_CYCLES = 5_000_000

DATA = np.arange(ROWS * COLUMNS, dtype=np.int32).reshape(ROWS, COLUMNS)
DATASET = stoker.from_arrays(data=DATA, label=np.arange(ROWS)).shuffle().batch(BATCH).prefetch(2)


def on_host(tensors: list[Any]) -> Any:
    return np.concatenate([tensor.cpu().numpy() for tensor in tensors])


def late_copies_are_right(framework: str, stream: Any) -> bool:
    loader = stoker.Loader(DATASET, device="cuda", framework=framework, threads=2)
    copies, records = [], []
    with loader, torch.cuda.stream(stream):
        for batch in loader:
            data = batch["data"] if framework == "torch" else torch.from_dlpack(batch["data"])
            torch.cuda._sleep(BUSY_CYCLES)
            copies.append(data.clone())
            records += batch["index"].tolist()
        return len(records) == ROWS and np.array_equal(on_host(copies), DATA[records])


def kept_tensors_stay_right() -> bool:
    with stoker.Loader(DATASET, device="cuda", fields=("data", "label")) as loader:
        data, labels = zip(*loader, strict=True)
    return np.array_equal(on_host(list(data)), DATA[on_host(list(labels))])


def labels_keep_no_batch() -> bool:
    with stoker.Loader(DATASET, device="cuda", threads=1) as loader:
        labels = [batch["label"] for batch in loader]
        is_small = bool(loader.stats()["buffer_bytes"] < DATA.nbytes / 2)
    return is_small and sorted(on_host(labels)) == list(range(ROWS))


def mixed_fields() -> stoker.Dataset:
    """An image for the kernel, boxes that some batches lack, and a field of each type."""
    draws = np.random.default_rng(1)
    types = ("bool", "uint8", "int16", "uint16", "int64", "float16", "float32", "float64")
    arrays = {name: draws.integers(0, 100, (BATCH, 3)).astype(name) for name in types}
    arrays["image"] = draws.integers(0, 256, (BATCH, 24, 24, 3), np.uint8)
    arrays["mask"] = draws.integers(0, 5, (BATCH, 24, 24), np.uint8)
    arrays["boxes"] = np.full((BATCH, 1, 4), [2, 2, 9, 9], np.float32)
    marked = stoker.from_arrays(**arrays).as_image("image", "hwc").as_mask().as_boxes()
    images = marked.random_crop("image", 12, 12).random_flip("image").normalize("image")
    return images.ragged(["boxes"], offsets="offsets").batch(1)


def every_field_is_the_cpus() -> bool:
    def contents(device: str) -> list[Any]:
        with stoker.Loader(mixed_fields(), device=device, framework="torch") as loader:
            fields = [(name, value) for batch in loader for name, value in batch.items()]
        arrays = [(name, on_host([value])) for name, value in fields]
        return [(name, array.dtype, array.shape, array.tobytes()) for name, array in arrays]

    expected = contents("cpu")
    has_empty_field = any(not data for *_, data in expected)
    return has_empty_field and contents("cuda") == expected


def main() -> int:
    own, default = torch.cuda.Stream(), torch.cuda.default_stream()
    checks = {
        "late copies on a stream of their own": lambda: late_copies_are_right("torch", own),
        "late copies on the default stream": lambda: late_copies_are_right("torch", default),
        "late copies through DLPack": lambda: late_copies_are_right("dlpack", own),
        "kept tensors": kept_tensors_stay_right,
        "kept labels": labels_keep_no_batch,
        "fields of every kind": every_field_is_the_cpus,
    }
    failures = 0
    for number, (name, check) in enumerate(checks.items(), 1):
        has_passed = check()
        print(f"{'ok' if has_passed else 'not ok'} {number} - {name}", flush=True)
        failures += not has_passed
    return failures


if __name__ == "__main__":
    sys.exit(main())
