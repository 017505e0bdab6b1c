#!/usr/bin/env python3
"""Makes up annotations: a mask for each image, and one COCO file.

Run by itself, it also paints the images, as FOLDER/images, FOLDER/masks and FOLDER/objects.json.
"""

import argparse
import itertools
import json
import math
import random
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# As in Pascal VOC, a mask has 20 classes, and a rim of ignored pixels round each object.
CLASSES, IGNORED, RIM = 20, 255, 3
# COCO has about seven objects an image, most of them small.
MOST_OBJECTS, CORNERS, RADII = 13, 24, (0.03, 0.35)
SCENES, SCENE_SIZE, MOST_IN_A_SCENE = 16, (320, 240), 5
GREY_COLOUR, RGB_COLOUR = 0, 2


@dataclass(frozen=True)
class Shape:
    category: int
    corners: list[tuple[float, float]]

    def box(self) -> list[float]:
        """Left, top, width and height."""
        xs, ys = zip(*self.corners, strict=True)
        return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]

    def spans(self) -> Iterator[tuple[int, int, int]]:
        """Row, start and end of each run of pixels inside."""
        crossings = []
        for (x0, y0), (x1, y1) in itertools.pairwise([*self.corners, self.corners[0]]):
            for y in range(math.ceil(min(y0, y1) - 0.5), math.ceil(max(y0, y1) - 0.5)):
                crossings.append((y, round(x0 + (x1 - x0) * (y + 0.5 - y0) / (y1 - y0))))
        crossings.sort()
        for (y, start), (_, end) in zip(crossings[::2], crossings[1::2], strict=True):
            yield y, start, end


def draw_shape(draws: random.Random, width: int, height: int, least: float) -> Shape:
    radius = min(width, height) * math.exp(draws.uniform(math.log(least), math.log(RADII[1])))
    x, y = draws.uniform(radius, width - radius), draws.uniform(radius, height - radius)
    lobes, turn = draws.randint(2, 6), draws.uniform(0, math.tau)
    corners = []
    for angle in (math.tau * number / CORNERS for number in range(CORNERS)):
        reach = radius * (0.8 + 0.2 * math.cos(lobes * angle))
        corners.append((x + reach * math.cos(angle + turn), y + reach * math.sin(angle + turn)))
    return Shape(draws.randint(1, CLASSES), corners)


def write_png(path: Path, width: int, rows: list[bytearray]) -> None:
    """A mask is grey, since not every peer can read a palette's indices."""
    colour = GREY_COLOUR if len(rows[0]) == width else RGB_COLOUR
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, len(rows), 8, colour, 0, 0, 0),
        b"IDAT": zlib.compress(b"".join(b"\0" + row for row in rows)),
        b"IEND": b"",
    }
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for kind, body in chunks.items():
            file.write(struct.pack(">I", len(body)) + kind + body)
            file.write(struct.pack(">I", zlib.crc32(kind + body)))


def write_mask(path: Path, width: int, height: int, shapes: list[Shape]) -> None:
    rows = [bytearray(width) for _ in range(height)]
    for shape in shapes:
        for y, start, end in shape.spans():
            left, right = max(start - RIM, 0), min(end + RIM, width)
            rows[y][left:right] = bytes([IGNORED]) * (right - left)
            rows[y][start:end] = bytes([shape.category]) * (end - start)
    write_png(path, width, rows)


def annotate(folder: Path, images: dict[Path, tuple[int, int, list[Shape]]]) -> None:
    """Each image, which lies beneath the folder, has its width, height and objects."""
    (folder / "masks").mkdir()
    entries: list[object] = []
    objects: list[object] = []
    for number, (path, (width, height, shapes)) in enumerate(images.items()):
        write_mask(folder / "masks" / f"{path.stem}.png", width, height, shapes)
        name = str(path.relative_to(folder))
        entries.append({"id": number, "file_name": name, "width": width, "height": height})
        for shape in shapes:
            outline = [round(value, 2) for corner in shape.corners for value in corner]
            place = {"id": len(objects), "image_id": number, "category_id": shape.category}
            objects.append(place | {"bbox": shape.box(), "segmentation": [outline], "iscrowd": 0})
    categories = [{"id": each, "name": f"kind {each}"} for each in range(1, CLASSES + 1)]
    whole = {"images": entries, "annotations": objects, "categories": categories}
    (folder / "objects.json").write_text(json.dumps(whole))


def jpeg_size(path: Path) -> tuple[int, int]:
    """Width and height, from the first frame header."""
    data, place = path.read_bytes(), 2
    while place + 9 <= len(data):
        marker, length, _, height, width = struct.unpack_from(">xBHBHH", data, place)
        if marker & 0xF0 == 0xC0 and marker not in (0xC4, 0xC8, 0xCC):
            return width, height
        place += 1 if marker == 0xFF else 2 + length
    raise ValueError(f"{path} has no JPEG frame header")


def annotate_photos(folder: Path, photos: list[Path]) -> None:
    """The objects have nothing to do with what the photos show."""
    draws = random.Random(0)
    images = {}
    for path in photos:
        width, height = jpeg_size(path)
        count = draws.randint(1, MOST_OBJECTS)
        shapes = [draw_shape(draws, width, height, RADII[0]) for _ in range(count)]
        images[path] = (width, height, shapes)
    annotate(folder, images)


def paint_scenes(folder: Path) -> None:
    """Grey shapes, whose level tells their class, before a sky."""
    (folder / "images").mkdir(parents=True)
    draws = random.Random(0)
    width, height = SCENE_SIZE
    images = {}
    for number in range(SCENES):
        rows = [bytearray([40 + y // 6, 70 + y // 4, 130] * width) for y in range(height)]
        count = draws.randint(2, MOST_IN_A_SCENE)
        shapes = [draw_shape(draws, width, height, RADII[1] / 3) for _ in range(count)]
        for shape in shapes:
            for y, start, end in shape.spans():
                rows[y][3 * start : 3 * end] = bytes([130 + 6 * shape.category]) * 3 * (end - start)
        path = folder / f"images/{number:02}.png"
        write_png(path, width, rows)
        images[path] = (width, height, shapes)
    annotate(folder, images)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    paint_scenes(parser.parse_args().folder)
