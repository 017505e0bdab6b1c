"""The inputs of `growth`. Each writes files of a given size, and says how to read them."""

import itertools
import json
import string
import struct
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from rounds import BUILD

sys.path.insert(0, str(BUILD.parent / "tests/programs"))
sys.path.insert(0, str(BUILD.parent / "tests/stress"))
from forged import tiff_of
from harness import tar_of

Arguments = list[object]
Writer = Callable[[Path, int], Arguments]

IMAGE = b"P5 8 8 255 " + bytes(range(64))
SMALL = ("--size", 8)
PLAIN = ("--recipe", "plain")
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False}


@dataclass
class Input:
    write: Writer
    usual: int
    least: int
    # It is known to be quadratic, and a small limit on its size keeps that harmless.
    is_capped: bool


INPUTS: dict[str, Input] = {}


def usually(usual: int, least: int = 8, is_capped: bool = False) -> Callable[[Writer], Writer]:
    def register(write: Writer) -> Writer:
        INPUTS[write.__name__] = Input(write, usual, least, is_capped)
        return write

    return register


def put(path: Path, content: Any) -> Path:
    """What is neither bytes nor a text is written as JSON."""
    content = content if isinstance(content, bytes | str) else json.dumps(content)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def lines_of(records: Iterable[object]) -> str:
    return "".join(f"{json.dumps(record)}\n" for record in records)


# ---- Pipeline files and named fields ----


def pipeline(folder: Path, *stages: object) -> Arguments:
    put(folder / "t.csv", "a,b,label\n1,2,c0\n3,4,c1\n")
    whole = [*stages, {"stage": "batch", "size": 2}]
    return ["--pipeline", put(folder / "p.json", {"stoker_pipeline": 1, "stages": whole})]


@usually(20, least=1, is_capped=True)
def pipeline_stages(folder: Path, size: int) -> Arguments:
    source = {"stage": "files", "paths": str(put(folder / "a.pgm", IMAGE))}
    changes = [{"stage": "invert"}, {"stage": "random_flip"}] * size
    return pipeline(folder, source, {"stage": "decode_image"}, *changes)


@usually(100, is_capped=True)
def pipeline_sources(folder: Path, size: int) -> Arguments:
    parts = [[{"stage": "files", "paths": "t.csv"}]] * size
    return pipeline(folder, {"stage": "mix", "datasets": parts, "weights": [1] * size})


@usually(5000)
def pipeline_classes(folder: Path, size: int) -> Arguments:
    classes = [f"c{n}" for n in range(size)]
    return pipeline(folder, {"stage": "files", "paths": "t.csv", "classes": classes})


@usually(20, least=2)
def fields(folder: Path, size: int) -> Arguments:
    rows = put(folder / "a.jsonl", lines_of([{f"k{n}": n for n in range(size)}] * 200))
    return [rows, *itertools.chain(*(("--field", f"x{n}=k{n}") for n in range(size)))]


@usually(1000)
def tar_records_with_fields(folder: Path, size: int) -> Arguments:
    members = {"txt": b"a cat", "json": b'{"score": 1, "tags": ["a", "b"]}'}
    tar = tar_of((f"{n}.{key}", each) for n in range(size) for key, each in members.items())
    named = ("--field", "x=txt", "--field", "y=json.score", "--field", "z=json.tags:multi")
    return [put(folder / "a.tar", tar), *named]


@usually(2000)
def json_member_keys(folder: Path, size: int) -> Arguments:
    member = json.dumps({f"k{n}": n for n in range(size)}).encode()
    return [put(folder / "a.tar", tar_of([("0.json", member)])), "--field", "x=json.k1"]


# ---- Tokens and text ----


def shard_of(tokens: int) -> bytes:
    return struct.pack("<256i", 20240520, 1, tokens, *[0] * 253) + bytes(2 * tokens)


@usually(2_000_000, least=2000)
def tokens(folder: Path, size: int) -> Arguments:
    return [put(folder / "a.bin", shard_of(size))]


@usually(100)
def token_shards(folder: Path, size: int) -> Arguments:
    return [[put(folder / f"shards/{n}.bin", shard_of(2000)) for n in range(size)][0].parent]


@usually(5000, least=100)
def packed_documents(folder: Path, size: int) -> Arguments:
    lengths = np.random.default_rng(0).integers(1, 200, size)
    put(folder / "a.bin", bytes(2 * int(lengths.sum())))
    parts = (lengths.astype("<i4"), 2 * (lengths.cumsum() - lengths), np.arange(size + 1))
    head = struct.pack("<9sQBQQ", b"MMIDIDX", 1, 8, size, size + 1)
    index = put(folder / "a.idx", head + b"".join(part.tobytes() for part in parts))
    return [index, "--pack", "fit", "--end-token", 1]


def reviews(count: int) -> str:
    return lines_of({"text": f"film {n} is fine", "label": f"c{n % 5}"} for n in range(count))


@usually(5000)
def json_lines(folder: Path, size: int) -> Arguments:
    return [put(folder / "a.jsonl", reviews(size)), *PLAIN]


@usually(2000)
def json_line_keys(folder: Path, size: int) -> Arguments:
    line = {f"k{n}": "word" for n in range(size)} | {"text": "a fine film"}
    return [put(folder / "a.jsonl", lines_of([line] * 4)), *PLAIN]


@usually(5000)
def zstd_lines(folder: Path, size: int) -> Arguments:
    packed = pa.compress(reviews(size).encode(), "zstd", asbytes=True)
    return [put(folder / "a.jsonl.zst", packed), *PLAIN]


def tokenized(folder: Path, text: str, tokens: int = 100, **parts: object) -> Arguments:
    letters = string.ascii_letters
    longer = (map("".join, itertools.product(letters, repeat=n)) for n in itertools.count(2))
    words = list(itertools.islice(itertools.chain.from_iterable(longer), tokens))
    model = {
        "vocab": {word: n for n, word in enumerate([*letters, *words])},
        "merges": [[word[:-1], word[-1]] for word in words],
    }
    tokenizer = put(folder / "t.json", {"model": model, "pre_tokenizer": BYTE_LEVEL} | parts)
    texts = put(folder / "a.jsonl", lines_of([{"text": text}]))
    return [texts, "--tokenizer", tokenizer, "--end-token", 0, "--max-length", 2]


@usually(10_000)
def tokenizer_vocabulary(folder: Path, size: int) -> Arguments:
    return tokenized(folder, "a fine film", size)


@usually(1000)
def tokenizer_added_tokens(folder: Path, size: int) -> Arguments:
    added = [{"content": f"<|reserved_{n}|>"} for n in range(size)]
    return tokenized(folder, "".join(each["content"] for each in added), added_tokens=added)


@usually(20_000)
def unbroken_word(folder: Path, size: int) -> Arguments:
    return tokenized(folder, "ab" * size)


@usually(5000)
def combining_marks(folder: Path, size: int) -> Arguments:
    text = "a fine film" + "\u0301\u0323" * size
    return tokenized(folder, text, normalizer={"type": "NFC"})


@usually(5000)
def words_for_a_pattern(folder: Path, size: int) -> Arguments:
    split = {"type": "Split", "pattern": {"Regex": r"\p{L}+|\s+"}, "behavior": "Isolated"}
    steps = {"type": "Sequence", "pretokenizers": [split, BYTE_LEVEL]}
    return tokenized(folder, "fine film " * size, pre_tokenizer=steps)


# ---- Parquet ----


def parquet(path: Path, rows: int, group_rows: int, **options: Any) -> Arguments:
    texts = [f"film {n} is fine" for n in range(rows)]
    table = pa.table({"text": texts, "label": np.arange(rows) % 5}, **options)
    path.parent.mkdir(exist_ok=True)
    pq.write_table(table, path, group_rows)
    return [path.parent, *PLAIN]


@usually(10_000)
def parquet_rows(folder: Path, size: int) -> Arguments:
    return parquet(folder / "set/0.parquet", size, size)


@usually(300)
def parquet_groups(folder: Path, size: int) -> Arguments:
    return [*parquet(folder / "set/0.parquet", 10 * size, 10), "--shuffle-groups", 8]


@usually(50)
def parquet_files(folder: Path, size: int) -> Arguments:
    return [parquet(folder / f"set/{n}.parquet", 10, 10) for n in range(size)][0]


@usually(500)
def parquet_columns(folder: Path, size: int) -> Arguments:
    table = pa.table({f"c{n}": np.arange(8.0) for n in range(size)})
    features = {name: {"dtype": "float64", "_type": "Value"} for name in table.column_names}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(table.replace_schema_metadata(metadata), folder / "a.parquet")
    return [folder / "a.parquet"]


@usually(2000)
def parquet_classes(folder: Path, size: int) -> Arguments:
    label = {"names": [f"c{n}" for n in range(size)], "_type": "ClassLabel"}
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": label}}})}
    return parquet(folder / "set/0.parquet", 10, 10, metadata=metadata)


# ---- Images ----


def coco(folder: Path, images: int, objects: int, corners: int = 4) -> Arguments:
    put(folder / "a.pgm", IMAGE)
    shape = {"bbox": [1, 1, 4, 4], "segmentation": [[n * 3 % 8 for n in range(2 * corners)]]}
    content = {
        "images": [{"id": n, "file_name": "a.pgm"} for n in range(images)],
        "annotations": [
            shape | {"id": n, "image_id": n % images, "category_id": n} for n in range(objects)
        ],
        "categories": [{"id": n, "name": f"c{n}"} for n in range(objects)],
    }
    named = ("image=file_name", "boxes=bbox", "labels=category_id", "masks=segmentation")
    flags = itertools.chain(*(("--field", each) for each in named))
    return [put(folder / "a.json", content), *flags, *PLAIN]


@usually(500)
def coco_images(folder: Path, size: int) -> Arguments:
    return coco(folder, size, 2 * size)


@usually(500)
def coco_objects_in_an_image(folder: Path, size: int) -> Arguments:
    return coco(folder, 1, size)


@usually(5000)
def coco_corners(folder: Path, size: int) -> Arguments:
    return coco(folder, 1, 1, size)


@usually(500)
def zip_members(folder: Path, size: int) -> Arguments:
    with zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(size):
            archive.writestr(f"{number // 4}/{number}.pgm", IMAGE)
    return [folder / "a.zip", *SMALL]


@usually(10_000)
def npz_rows(folder: Path, size: int) -> Arguments:
    rows = np.random.default_rng(0).integers(0, 9, (size, 32)).astype("f4")
    np.savez_compressed(folder / "a.npz", x=rows, y=np.arange(size) % 5)
    return [folder / "a.npz"]


@usually(500)
def npz_arrays(folder: Path, size: int) -> Arguments:
    np.savez(folder / "a.npz", *[np.ones((2, 2))] * size)
    return [folder / "a.npz", "--data-key", "arr_0"]


@usually(1000)
def tiff_strips(folder: Path, size: int) -> Arguments:
    width = 512
    places = struct.pack(f"<{size}I", *range(8 + 8 * size, 8 + (8 + width) * size, width))
    content = places + struct.pack("<I", width) * size + bytes(width * size)
    tags = {256: width, 257: size, 278: 1, 273: (size, 8), 279: (size, 8 + 4 * size)}
    return [put(folder / "a.tif", tiff_of(tags, content)), *PLAIN]


@usually(300)
def masks(folder: Path, size: int) -> Arguments:
    for name, number in itertools.product(("images", "masks"), range(size)):
        put(folder / f"{name}/{number}.pgm", IMAGE)
    return [folder / "images", "--masks", folder / "masks", *SMALL]


# ---- Buckets ----


def bucket(folder: Path, size: int) -> Arguments:
    for number in range(size):
        put(folder / f"data/{number}.pgm", IMAGE)
    return ["s3://data", *SMALL]


@usually(2000)
def s3_listing(folder: Path, size: int) -> Arguments:
    return [*bucket(folder, size), "--steps", 0]


@usually(100)
def disk_cache_entries(folder: Path, size: int) -> Arguments:
    return [*bucket(folder, size), "--disk-cache", folder / "cache", "--disk-cache-size", "8M"]


@usually(5000)
def aws_profiles(folder: Path, size: int) -> Arguments:
    put(folder / "empty", "".join(f"[profile p{n}]\nregion = eu-west-1\n" for n in range(size)))
    return [*bucket(folder, 1), "--steps", 0]


# ---- Fitting and predicting ----


def table(path: Path, rows: int, columns: int = 4, categories: int = 3) -> Path:
    head = [*(f"c{n}" for n in range(columns)), "town", "label"]
    numbers = np.random.default_rng(0).random((rows, columns)).round(3)
    cells = ([*map(str, row), f"town{n % categories}", str(n % 2)] for n, row in enumerate(numbers))
    return put(path, "".join(",".join(row) + "\n" for row in (head, *cells)))


def fit(source: Path) -> Arguments:
    return ["fit", source, "--prepare", "--hidden", 4, "--batch", 16]


@usually(2000, least=32)
def fitted_rows(folder: Path, size: int) -> Arguments:
    return fit(table(folder / "a.csv", size))


@usually(200)
def fitted_columns(folder: Path, size: int) -> Arguments:
    return fit(table(folder / "a.csv", 32, columns=size))


@usually(500, least=300)
def fitted_categories(folder: Path, size: int) -> Arguments:
    return fit(table(folder / "a.csv", 4 * size, categories=size))


@usually(2000)
def predicted_rows(folder: Path, size: int) -> Arguments:
    training = [*fit(table(folder / "t.csv", 32)), "--checkpoint", folder / "run", "--epochs", 1]
    command = [str(word) for word in (BUILD / "bench/train/stoker-train", *training)]
    subprocess.run(command, check=True, capture_output=True)
    return ["predict", table(folder / "a.csv", size), "--weights", folder / "run"]
