"""One epoch from the bucket `photos`, in one process, with the usual recipe on Pillow and NumPy.

remote_loaders.py datasets|webdataset|litdata SHARDS
remote_loaders.py datasets|litdata SHARDS SHARD_SIZE FOLDER PHOTO...   writes its own format
"""

import importlib
import io
import itertools
import json
import math
import os
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

SIDE = 224
BATCH = 64
BUFFER = 1000
MEAN = np.array([123.675, 116.28, 103.53], "float32")[:, None, None]
SCALE = 1 / np.array([58.395, 57.12, 57.375], "float32")[:, None, None]
ENDPOINT = os.environ["AWS_ENDPOINT_URL"]

Row = dict[str, object]
Samples = Iterator[tuple[bytes, int]]


def from_datasets(datasets: Any, shards: int) -> Samples:
    rows = datasets.load_dataset(
        "parquet",
        data_files=[f"s3://photos/datasets/{number:04}.parquet" for number in range(shards)],
        split="train",
        streaming=True,
        storage_options={"endpoint_url": ENDPOINT},
    )
    return ((row["image"], row["label"]) for row in rows.shuffle(seed=0, buffer_size=BUFFER))


def from_webdataset(webdataset: Any, shards: int) -> Samples:
    """It has no client for S3, and reads the public bucket through curl."""
    urls = [f"{ENDPOINT}/photos/shards/{number:04}.tar" for number in range(shards)]
    rows = webdataset.WebDataset(urls, shardshuffle=shards).shuffle(BUFFER)
    return ((row["jpg"], int(row["cls"])) for row in rows)


def from_litdata(litdata: Any, _shards: int) -> Samples:
    # It has no public way to let its downloader use a server without TLS.
    litdata.streaming.downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True
    options = {"endpoint_url": ENDPOINT}
    rows = litdata.StreamingDataset("s3://photos/litdata", shuffle=True, storage_options=options)
    return ((row["image"], row["label"]) for row in rows)


def write_chunks(folder: Path, shards: list[list[Row]]) -> None:
    from litdata.streaming.cache import Cache

    cache = Cache(str(folder), chunk_bytes="64MB")
    for number, row in enumerate(itertools.chain(*shards)):
        cache[number] = row
    cache.done()
    cache.merge()


def write_parquet(folder: Path, shards: list[list[Row]]) -> None:
    import datasets

    for number, rows in enumerate(shards):
        datasets.Dataset.from_list(rows).to_parquet(folder / f"{number:04}.parquet", batch_size=100)


def convert(name: str, shards: int, size: int, folder: Path, files: list[str]) -> None:
    photos = itertools.cycle(Path(file).read_bytes() for file in files)
    rows = [[{"image": next(photos), "label": n % 10} for n in range(size)] for _ in range(shards)]
    folder.mkdir()
    (write_parquet if name == "datasets" else write_chunks)(folder, rows)


def draw_box(width: int, height: int) -> tuple[int, int, int, int]:
    for _ in range(10):
        area = width * height * random.uniform(0.08, 1)
        ratio = math.exp(random.uniform(math.log(3 / 4), math.log(4 / 3)))
        across, down = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < across <= width and 0 < down <= height:
            left, top = random.randint(0, width - across), random.randint(0, height - down)
            return left, top, left + across, top + down
    return 0, 0, width, height


def prepare(content: bytes, row: Any) -> None:
    opened = Image.open(io.BytesIO(content))
    image = opened if opened.mode == "RGB" else opened.convert("RGB")
    image = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, draw_box(*image.size))
    if random.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    for plane, band in zip(row, image.split(), strict=True):
        plane[...] = np.asarray(band)
    row -= MEAN
    row *= SCALE


def cpu_seconds() -> float:
    """With the children that have ended."""
    return sum(os.times()[:4])


def main() -> None:
    name, number, *rest = sys.argv[1:]
    if rest:
        convert(name, int(number), int(rest[0]), Path(rest[1]), rest[2:])
        return
    readers = {"datasets": from_datasets, "webdataset": from_webdataset, "litdata": from_litdata}
    clients = {"datasets": ["s3fs"], "litdata": ["boto3", "obstore"]}
    module, *_ = [importlib.import_module(each) for each in (name, *clients.get(name, []))]
    images, labels = np.empty((BATCH, 3, SIDE, SIDE), "float32"), np.empty(BATCH, "int64")
    start, count = cpu_seconds(), 0
    for content, label in readers[name](module, int(number)):
        prepare(content, images[count % BATCH])
        labels[count % BATCH] = label
        count += 1
    print(json.dumps({"samples": count, "cpu_s": cpu_seconds() - start}))


if __name__ == "__main__":
    main()
