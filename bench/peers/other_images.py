"""Makes images of other kinds from JPEG photos. Run as SCRIPT KIND PHOTOS TARGET, with Pillow."""

import random
import sys
from pathlib import Path
from typing import Any

from PIL import Image

MOST_FILES, PHONE_FILES = 200, 24
PHONE_SIZE = (4032, 3024)
# Each kind's extension, and how Pillow saves it.
ENCODINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "progressive": ("jpg", {"progressive": True, "quality": "keep"}),
    "phone": ("jpg", {"quality": 92, "subsampling": "4:2:0"}),
    "png": ("png", {}),
    "webp": ("webp", {"quality": 80}),
    "webp-lossless": ("webp", {"lossless": True}),
}
# A tile's share of the phone's picture. Its sides are no multiples of 8, so that the blocks of the
# photo's own compression seldom meet the new ones, which would make the file unusually small.
TILE_SIZE = (333, 251)


def mosaic(photos: list[Path], seed: int) -> Any:
    """Parts of photos at their own scale, since an enlarged photo has no detail to decode."""
    draws = random.Random(seed)
    result = Image.new("RGB", PHONE_SIZE)
    for top in range(0, result.height, TILE_SIZE[1]):
        for left in range(0, result.width, TILE_SIZE[0]):
            with Image.open(draws.choice(photos)) as photo:
                # A photo that is too small is repeated.
                for y in range(top, top + TILE_SIZE[1], photo.height):
                    for x in range(left, left + TILE_SIZE[0], photo.width):
                        result.paste(photo, (x, y))
    return result


def picture(kind: str, photos: list[Path], number: int) -> Any:
    if kind == "phone":
        return mosaic(photos, number)
    photo = Image.open(photos[number])
    # Converting would lose the tables that a progressive file keeps.
    return photo if kind == "progressive" else photo.convert("RGB")


def main() -> None:
    kind, photos, target = sys.argv[1], sorted(Path(sys.argv[2]).iterdir()), Path(sys.argv[3])
    extension, settings = ENCODINGS[kind]
    for number in range(PHONE_FILES if kind == "phone" else min(len(photos), MOST_FILES)):
        picture(kind, photos, number).save(target / f"{number:04}.{extension}", **settings)


if __name__ == "__main__":
    main()
