"""A shuffled epoch from storage, against the slower of the disk alone and the decoders alone."""

import itertools
import os
import random
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from containers import write_lmdb, write_tar, write_tfrecord
from photos import write_folder
from rounds import Setting, figure, pipebench, show, show_ratio

RECORDS = 2000
READERS = 16


def evict(source: Path) -> None:
    for path in [source, *source.rglob("*")]:
        descriptor = os.open(path, os.O_RDONLY)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)


def disk_rate(folder: Path, files: Sequence[Path]) -> float:
    evict(folder)
    start = time.perf_counter()
    with ThreadPoolExecutor(READERS) as readers:
        list(readers.map(lambda file: len(file.read_bytes()), files))
    return len(files) / (time.perf_counter() - start)


def warm_rate(source: Path) -> float:
    for path in [source, *source.rglob("*")]:
        if path.is_file():
            path.read_bytes()
    return figure("samples_per_s", source, "--epochs", 1)


def cold_rate(source: Path, flags: Sequence[object], storage_bytes: list[float]) -> float:
    evict(source)
    report = pipebench(source, "--epochs", 1, *flags)
    storage_bytes.append(report["storage_bytes"])
    return float(report["samples_per_s"])


def cold(setting: Setting) -> None:
    images = [file.read_bytes() for file in setting.photo_files()[:RECORDS]]
    records = list(zip(itertools.cycle(images), (number % 10 for number in range(RECORDS))))
    size = sum(len(image) for image, _ in records)
    folder = write_folder(setting.scratch / "cold", records)
    files = random.Random(0).sample(sorted(folder.rglob("*.jpg")), RECORDS)
    sources = {
        "folder": folder,
        "LMDB": write_lmdb(setting.scratch / "cold-lmdb", records),
        "tar": write_tar(setting.scratch / "cold.tar", records),
        "TFRecord": write_tfrecord(setting.scratch / "cold.tfrecord", records),
    }
    for name, source in sources.items():
        # Indexing a shard would bring much of it into the page cache.
        is_shard = source.is_file()
        flags = ("--index-cache", setting.scratch / "indexes") if is_shard else ()
        pipebench(source, "--steps", 0, *flags)
        os.sync()
        read: list[float] = []
        series = setting.interleave(
            {
                "disk": partial(disk_rate, folder, files),
                "warm": partial(warm_rate, source),
                "cold": partial(cold_rate, source, flags, read),
            }
        )
        if not any(read):
            print("Nothing came from storage: set TMPDIR to a folder on a disk")
            return
        series["slower"] = list(map(min, series["disk"], series["warm"]))
        show_ratio(f"{name}: the disk's rate over the decoders'", series, "disk", "warm")
        show_ratio(f"{name}: cold over the slower of those", series, "cold", "slower", ">= 0.85")
        show(
            f"{name}: bytes from storage over bytes used",
            [count / size for count in read],
            "about 1",
        )
