#!/usr/bin/env python3
"""Compare Stoker's masks and boxes with those of pycocotools, through `pipebench dump`.

It takes COCO files whose images are relative to them, and adds one of random shapes.
Every pixel must be equal.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

FIELDS = ["image=file_name", "boxes=bbox", "masks=segmentation"]
IMAGES, OBJECTS = 40, 250


def random_shape(draws: np.random.Generator, height: int, width: int) -> Any:
    """Corners on a coarse grid make ties, and some shapes reach far outside."""
    if draws.random() < 0.1:
        pixels = draws.random((height, width)) < draws.random() ** 4
        runs = coco_mask.encode(np.asfortranarray(pixels, np.uint8))
        return {"size": runs["size"], "counts": runs["counts"].decode()}
    reach, digits = draws.choice([0, 0.2, 5]), draws.choice([0, 1, 2, 9])
    return [
        (draws.uniform(-reach, 1 + reach, (corners, 2)) * (width, height))
        .round(digits)
        .ravel()
        .tolist()
        for corners in draws.integers(3, 12, draws.integers(1, 3))
    ]


def write_random(folder: Path) -> Path:
    draws = np.random.default_rng(0)
    images: list[dict[str, Any]] = []
    objects: list[dict[str, Any]] = []
    for number in range(IMAGES):
        height, width = draws.integers(1, 120, 2).tolist()
        name = f"{number}.png"
        Image.new("L", (width, height)).save(folder / name)
        images.append({"id": number, "file_name": name, "height": height, "width": width})
        for _ in range(OBJECTS):
            shape, box = random_shape(draws, height, width), draws.uniform(0, 99, 4).tolist()
            ids = {"id": len(objects), "image_id": number, "category_id": 1}
            objects.append({**ids, "bbox": box, "segmentation": shape})
    path = folder / "random.json"
    path.write_text(json.dumps({"images": images, "annotations": objects}))
    return path


def count_different(pipebench: str, path: Path) -> int:
    reference = COCO(str(path))
    different = 0
    with tempfile.TemporaryDirectory() as output:
        flags = ["--recipe", "plain", "--batch", "1", "--no-shuffle", "-o", output]
        flags += [word for field in FIELDS for word in ("--field", field)]
        subprocess.run([pipebench, "dump", path, *flags], check=True)
        for number, image in enumerate(reference.dataset["images"]):
            masks = np.load(f"{output}/masks_{number:06}.npy")[0]
            boxes = np.load(f"{output}/boxes_values_{number:06}.npy")
            objects = reference.imgToAnns[image["id"]]
            for each, mask, box in zip(objects, masks, boxes, strict=True):
                x, y, width, height = each["bbox"]
                corners = np.array([x, y, x + width, y + height], np.float32)
                different += not (
                    np.array_equal(mask, reference.annToMask(each)) and np.array_equal(box, corners)
                )
    print(f"{path.name}: {different} of {len(reference.anns)} objects differ")
    return different


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--pipebench", default="build/bench/pipebench")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = [*arguments.files, write_random(Path(folder))]
        return int(sum(count_different(arguments.pipebench, path) for path in paths) > 0)


if __name__ == "__main__":
    sys.exit(main())
