#!/usr/bin/env python3
"""Checks that Parquet files which Hugging Face's `datasets` writes open with no flags, and give its
samples and class names. Needs datasets and Pillow, and a build of pipebench."""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow.parquet as pq

PIPEBENCH = Path(__file__).resolve().parents[2] / "build/bench/pipebench"


def pipebench(*arguments: object) -> str:
    return subprocess.check_output([PIPEBENCH, *map(str, arguments)], text=True)


def read_column(path: Path, key: str) -> list[Any]:
    """Through a field of any length, which delivers what is stored."""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--field", f"x={key}", "--no-shuffle", "--batch", 1 << 16]
        pipebench("dump", path, *flags, "-o", folder)
        offsets = np.load(f"{folder}/x_offsets_000000.npy")
        return list(np.split(np.load(f"{folder}/x_values_000000.npy"), offsets[1:-1]))


def make_sets(photos: Path) -> dict[str, datasets.Dataset]:
    draw = random.Random(0)
    files = sorted(photos.rglob("*.[jJ][pP]*[gG]"))[:1000]
    names = sorted({file.parent.name for file in files}, reverse=True)
    count = len(files)
    labels = [names.index(file.parent.name) for file in files]
    samples: dict[str, list[Any]] = {
        "image": [{"bytes": file.read_bytes(), "path": file.name} for file in files],
        "text": [" ".join(draw.choices(names, k=draw.randrange(9000))) for _ in range(count)],
        "input_ids": [draw.choices(range(50000), k=draw.randrange(9000)) for _ in range(count)],
    }
    sets = {}
    for key, values in samples.items():
        made = datasets.Dataset.from_dict({key: values, "kind": labels})
        made = made.cast_column("kind", datasets.ClassLabel(names=names))
        sets[key] = made.cast_column(key, datasets.Image(decode=False)) if key == "image" else made
    return sets


def compare(path: Path, key: str, expected: datasets.Dataset) -> None:
    report = json.loads(pipebench("check", path, "--strict", "--json"))
    names = expected.features["kind"].names
    counts = {each["name"]: (each["label"], each["samples"]) for each in report["class_counts"]}
    labels = list(expected["kind"])
    assert counts == {name: (label, labels.count(label)) for label, name in enumerate(names)}
    assert f"is column {key}" in report["notes"][0]
    got = read_column(path, key + (":i32[]" if key == "input_ids" else ":bytes"))
    for ours, theirs in zip(got, expected[key], strict=True):
        if key == "input_ids":
            assert ours.tolist() == theirs
        else:
            assert ours.tobytes() == (theirs["bytes"] if key == "image" else theirs.encode())
    print(f"{path.name}: {len(got)} samples agree; {report['notes'][-1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEGs, a class to each sub-folder")
    with tempfile.TemporaryDirectory() as folder:
        for key, made in make_sets(parser.parse_args().photos).items():
            new, old = Path(folder, f"{key}-new.parquet"), Path(folder, f"{key}-old.parquet")
            made.to_parquet(new)
            pq.write_table(pq.read_table(new), old, row_group_size=100, data_page_version="1.0")
            for path in (new, old):
                compare(path, key, made)


if __name__ == "__main__":
    main()
