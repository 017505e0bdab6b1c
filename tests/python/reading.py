"""Ways to look at what a loader delivers."""

import subprocess
from pathlib import Path

import numpy as np
import stoker

PIPEBENCH = Path(stoker.__file__).with_name("pipebench")


def column(batches, name="index"):
    return [value for batch in batches for value in batch[name].tolist()]


def read(dataset, name="index", **options):
    """One epoch of a field of a dataset that is not batched."""
    return column(stoker.Loader(dataset.batch(7), **options), name)


def assert_same(batches, others):
    assert len(batches) == len(others) > 0
    for batch, other in zip(batches, others, strict=True):
        assert batch.keys() == other.keys()
        for name, array in batch.items():
            assert array.dtype == other[name].dtype and np.array_equal(array, other[name]), name


def pipebench(*arguments):
    return subprocess.check_output([PIPEBENCH, *map(str, arguments)], text=True)


def dump(folder, *arguments):
    pipebench("dump", "-o", folder, "--device", "cpu", *arguments)
    batches = {}
    for path in sorted(folder.iterdir()):
        name, number = path.stem.rsplit("_", 1)
        batches.setdefault(number, {})[name] = np.load(path)
    return list(batches.values())
