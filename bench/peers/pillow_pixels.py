#!/usr/bin/env python3
"""Compare Stoker's pixels with Pillow's, through `pipebench dump`.

Every file under --images must decode to within 2 levels of Pillow, with and
without EXIF orientation, or be refused by both. For every file under --photos,
the eval recipe must be within 2 levels too, and under 0.5 on average.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

Pixels = NDArray[np.uint8]

EXTENSIONS = {".bmp", ".jpeg", ".jpg", ".png", ".webp"}
LARGEST_DIFFERENCE = 2
LARGEST_MEAN_DIFFERENCE = 0.5
EVAL_FLAGS = ["--recipe", "eval", "--dtype", "u8", "--layout", "hwc"]


def image_files(folder: Path) -> list[Path]:
    files = sorted(p for p in folder.rglob("*") if p.suffix.lower() in EXTENSIONS)
    if not files:
        sys.exit(f"no images under {folder}")
    return files


def stoker_pixels(pipebench: str, path: Path, flags: list[str]) -> Pixels | None:
    """The one sample of a folder that holds only `path`, or None if it is refused."""
    with tempfile.TemporaryDirectory() as name:
        source, output = Path(name, "source"), Path(name, "output")
        (source / "class").mkdir(parents=True)
        shutil.copyfile(path, source / "class" / path.name)
        command = [pipebench, "dump", str(source), "-o", str(output), "--batch", "1"]
        done = subprocess.run(command + flags, capture_output=True, text=True, check=False)
        if done.returncode == 1:
            print(done.stderr.strip())
            return None
        done.check_returncode()
        pixels: Pixels = np.load(output / "image_000000.npy")[0]
        return pixels


def pillow_image(path: Path, *, upright: bool = False) -> Image.Image | None:
    try:
        image: Image.Image = Image.open(path)
        image.load()
    except OSError:
        return None
    if upright:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
        image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    return image.convert("RGB")


def eval_recipe(image: Image.Image, size: int) -> Image.Image:
    """torchvision's Resize and CenterCrop."""
    side = round(size * 256 / 224)
    width, height = (length * side // min(image.size) for length in image.size)
    left, top = round((width - size) / 2), round((height - size) / 2)
    resized = image.resize((width, height), Image.Resampling.BILINEAR)
    return resized.crop((left, top, left + size, top + size))


def compare(title: str, results: dict[Path, tuple[Pixels | None, Image.Image | None]]) -> bool:
    """Print the files that differ too much, and a summary. True if there are none."""
    means, largest, failures = [0.0], 0, 0
    for path, (ours, theirs) in results.items():
        if ours is None and theirs is None:
            continue
        if ours is None or theirs is None or ours.shape != np.shape(np.asarray(theirs)):
            print(f"{path}: only one decodes it, or the shapes differ")
            failures += 1
            continue
        difference = np.abs(ours.astype(np.int32) - np.asarray(theirs))
        mean, most = float(difference.mean()), int(difference.max())
        if most > LARGEST_DIFFERENCE or mean >= LARGEST_MEAN_DIFFERENCE:
            print(f"{path}: differs by {mean:.3f} on average and {most} at most")
            failures += 1
        means.append(mean)
        largest = max(largest, most)
    print(
        f"{title}: {len(results)} files, {failures} wrong; the worst differ by "
        f"{max(means):.3f} on average and {largest} at most"
    )
    return failures == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipebench", default="pipebench", help="the program to run")
    parser.add_argument("--images", type=Path, help="a folder of files to decode")
    parser.add_argument("--photos", type=Path, help="a folder for the eval recipe")
    parser.add_argument("--size", type=int, default=224, help="the recipe's side")
    arguments = parser.parse_args()
    if not arguments.images and not arguments.photos:
        parser.error("give --images, --photos or both")

    passed = True
    for upright in (False, True) if arguments.images else ():
        flags = ["--recipe", "plain"] + (["--exif"] if upright else [])
        results = {
            path: (
                stoker_pixels(arguments.pipebench, path, flags),
                pillow_image(path, upright=upright),
            )
            for path in image_files(arguments.images)
        }
        passed &= compare("decoded upright" if upright else "decoded", results)
    if arguments.photos:
        flags = [*EVAL_FLAGS, "--size", str(arguments.size)]
        results = {}
        for path in image_files(arguments.photos):
            image = pillow_image(path)
            results[path] = (
                stoker_pixels(arguments.pipebench, path, flags),
                eval_recipe(image, arguments.size) if image else None,
            )
        passed &= compare("eval recipe", results)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
