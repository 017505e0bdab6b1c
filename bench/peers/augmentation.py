#!/usr/bin/env python3
"""Compare Stoker's augmentation with Pillow, torchvision and timm, through `pipebench dump`.

Each operation runs at fixed parameters on the photos, and must stay within its limit. Each policy
runs many times on one small image, and its results must be distributed as the peer's are.
"""

import argparse
import json
import math
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageFilter, ImageOps
from scipy import stats
from timm.data import auto_augment, distributed_sampler, mixup, random_erasing
from torchvision.transforms import v2

Array = NDArray[Any]
Stage = dict[str, Any]
Transform = Callable[[Image.Image], Any]
# What is compared, the greatest difference that is allowed, and the two ways of doing it.
Case = tuple[str, int, Stage, Transform]

SIZE = (251, 224)
FILL = (124, 116, 104)
FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
}
# With some 60 tests in a run, a true match fails about once in 170 seeds.
LEAST_P = 1e-4
PROJECTIONS = 8


class Stoker:
    def __init__(self, pipebench: str) -> None:
        self.pipebench = pipebench

    def run(self, images: Array, stages: list[Stage]) -> dict[str, Array]:
        """Each field of one epoch. Image i has the label i % 10."""
        if not any(stage["stage"] == "batch" for stage in stages):
            stages = [*stages, {"stage": "batch", "size": len(images)}]
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            np.save(folder / "images.npy", images)
            np.save(folder / "labels.npy", np.arange(len(images)) % 10)
            source = {"stage": "files", "paths": "images.npy", "labels": "labels.npy"}
            pipeline = {"stoker_pipeline": 1, "stages": [source, *stages]}
            (folder / "p.json").write_text(json.dumps(pipeline))
            command = [self.pipebench, "dump", "--pipeline", "p.json", "--epochs", "1", "-o", "out"]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            parts: dict[str, list[Array]] = {}
            for path in sorted(folder.glob("out/*.npy")):
                parts.setdefault(path.stem.rpartition("_")[0], []).append(np.load(path))
        return {field: np.concatenate(arrays) for field, arrays in parts.items()}


# ---- Operations ----


def enhance(kind: Any, factor: float, image: Image.Image) -> Any:
    return kind(image).enhance(factor)


def value_cases() -> Iterator[Case]:
    kinds = {
        "adjust_brightness": ImageEnhance.Brightness,
        "adjust_contrast": ImageEnhance.Contrast,
        "adjust_saturation": ImageEnhance.Color,
        "adjust_sharpness": ImageEnhance.Sharpness,
    }
    for name, kind in kinds.items():
        for factor in (0.19, 0.73, 1.81):
            yield name, 0, {"stage": name, "factor": factor}, partial(enhance, kind, factor)
    for threshold in (26, 128):
        solarize = partial(ImageOps.solarize, threshold=threshold)
        yield "solarize", 0, {"stage": "solarize", "threshold": threshold}, solarize
    for bits in (1, 7):
        posterize = partial(ImageOps.posterize, bits=bits)
        yield "posterize", 0, {"stage": "posterize", "bits": bits}, posterize
    add = partial(auto_augment.solarize_add, add=99)
    yield "solarize_add", 0, {"stage": "solarize_add", "amount": 99}, add
    yield "grayscale", 0, {"stage": "grayscale"}, lambda x: x.convert("L").convert(x.mode)
    for name in ("equalize", "autocontrast", "invert"):
        yield name, 0, {"stage": name}, getattr(ImageOps, name)


def torchvision_blur(taps: int, sigma: float, image: Image.Image) -> Any:
    return v2.functional.gaussian_blur(image, [taps, taps], [sigma, sigma])


def pillow_blur(sigma: float, image: Image.Image) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(sigma))


def blur_cases() -> Iterator[Case]:
    for sigma in (0.3, 1.0, 2.0):
        stage = {"stage": "gaussian_blur", "sigma": sigma}
        for taps in (9, 23):
            peer = partial(torchvision_blur, taps, sigma)
            yield "gaussian_blur, torchvision", 1, stage | {"kernel_size": taps}, peer
        # Pillow approximates the kernel by three boxes, and repeats the edge. So no limit.
        yield "gaussian_blur, Pillow", 255, stage, partial(pillow_blur, sigma)


def warp(function: Any, amount: float, resample: Any, image: Image.Image) -> Any:
    fill = FILL if image.mode == "RGB" else FILL[0]
    return function(image, amount, resample=resample, fillcolor=fill)


def warp_cases(channels: int) -> Iterator[Case]:
    warps = [
        ("degrees", 27.3, auto_augment.rotate, 27.3),
        ("degrees", -121.5, auto_augment.rotate, -121.5),
        ("shear_x", 0.271, auto_augment.shear_x, 0.271),
        ("shear_y", -0.271, auto_augment.shear_y, -0.271),
        ("translate_x", 0.405, auto_augment.translate_x_rel, -0.405),
        ("translate_y", -0.405, auto_augment.translate_y_rel, 0.405),
    ]
    for name, resample in FILTERS.items():
        for key, ours, function, theirs in warps:
            stage = {"stage": "affine", key: ours, "filter": name, "fill": FILL[:channels]}
            stage["origin"] = "center" if key == "degrees" else "corner"
            limit = 0 if name == "nearest" else 1
            yield f"affine, {name}", limit, stage, partial(warp, function, theirs, resample)


def stacked(images: list[Any]) -> Array:
    return np.stack([np.atleast_3d(np.asarray(image)) for image in images])


def compare_operations(stoker: Stoker, photos: list[Image.Image]) -> bool:
    found: dict[tuple[str, int], list[tuple[int, float]]] = {}
    for mode in ("RGB", "L"):
        images = [photo.convert(mode) for photo in photos]
        for title, limit, stage, peer in [*value_cases(), *blur_cases(), *warp_cases(len(mode))]:
            ours = stoker.run(stacked(images), [stage])["image"].astype(np.int16)
            difference = np.abs(ours - stacked([peer(image) for image in images]))
            found.setdefault((title, limit), []).append((difference.max(), difference.mean()))
    passed = True
    for (title, limit), results in found.items():
        largest, mean = np.max(results, axis=0)
        passed &= largest <= limit
        verdict = "" if largest <= limit else "  TOO MUCH"
        print(f"{title:30} largest difference {largest:3.0f}, mean up to {mean:.3f}{verdict}")
    return bool(passed)


# ---- Distributions ----


def report(title: str, p_values: list[float], note: str = "") -> bool:
    passed = min(p_values) >= LEAST_P
    print(f"{title:44} least p {min(p_values):.4f} of {len(p_values)}{note}", end="")
    print("" if passed else "  DIFFERENT")
    return passed


def p_alike(ours: Array, theirs: Array) -> list[float]:
    """Kolmogorov and Smirnov's test on each column."""
    return [float(stats.ks_2samp(*pair).pvalue) for pair in zip(ours.T, theirs.T, strict=True)]


def compare_policy(
    stoker: Stoker, probe: Image.Image, count: int, title: str, stage: Stage, peer: Transform
) -> bool:
    """The results are compared by random projections, and as a table of how often each came up."""
    ours = stoker.run(stacked([probe] * count), [stage])["image"].reshape(count, -1)
    theirs = stacked([peer(probe) for _ in range(count)]).reshape(count, -1)
    axes = np.random.default_rng(0).integers(-9, 10, (ours.shape[1], PROJECTIONS)).astype(float)
    tallies = [Counter(row.tobytes() for row in side) for side in (ours, theirs)]
    common = [key for key, times in (tallies[0] + tallies[1]).items() if times >= 20]
    table = [[tally[key] for key in common] for tally in tallies]
    by_table = float(stats.chi2_contingency(table).pvalue)
    shared = sum(times for key, times in tallies[0].items() if key in tallies[1]) / count
    note = f"; {shared:.1%} of our results are also theirs"
    return report(title, [*p_alike(ours @ axes, theirs @ axes), by_table], note)


def policies() -> Iterator[tuple[str, Stage, Transform]]:
    yield "RandAugment()", {"stage": "rand_augment"}, v2.RandAugment()
    strong = {"stage": "rand_augment", "count": 1, "magnitude": 23}
    yield "RandAugment(1, 23)", strong, v2.RandAugment(1, 23)
    yield "TrivialAugmentWide()", {"stage": "trivial_augment"}, v2.TrivialAugmentWide()
    other = {"count": 1, "magnitude": 7, "magnitude_std": "inf", "increasing": False}
    for text, settings in {"rand-m9-mstd0.5-inc1": {}, "rand-m7-n1-mstd101": other}.items():
        style = {"img_mean": FILL, "interpolation": FILTERS["nearest"]}
        stage = {"stage": "timm_rand_augment", "filter": "nearest", **settings}
        yield text, stage, auto_augment.rand_augment_transform(text, style)


def patches(images: Array) -> Array:
    """The area, height, first row and first column of what is not zero."""
    erased = (images != 0).any(axis=1)
    rows, columns = erased.any(axis=2), erased.any(axis=1)
    return np.stack([erased.sum(axis=(1, 2)), rows.sum(1), rows.argmax(1), columns.argmax(1)], 1)


def compare_erasing(stoker: Stoker, count: int) -> bool:
    stage = {"stage": "random_erase", "probability": 0.25, "fill": "noise"}
    limits = {"max_area": 1 / 3, "max_ratio": 1 / 0.3}
    black = np.zeros((count, 20, 28, 3), np.uint8)
    ours = stoker.run(black, [{"stage": "normalize"}, stage | limits])["image"]
    eraser = random_erasing.RandomErasing(0.25, mode="pixel", device="cpu")
    theirs = eraser(torch.zeros(ours.shape)).numpy()
    noises = [side[side != 0][:100_000, None] for side in (ours, theirs)]
    return report(
        "RandomErasing, pixel", p_alike(patches(ours), patches(theirs)) + p_alike(*noises)
    )


def mixtures(images: Array, targets: Array) -> Array:
    """For the first row of each pair: its mean, its spread, and the extremes of its target."""
    pixels = images[::2].reshape(len(images) // 2, -1).astype(float)
    columns = [pixels.mean(1), pixels.std(1), targets[::2].max(1), targets[::2].min(1)]
    return np.round(np.stack(columns, 1).astype(float), 4)


def compare_mixing(stoker: Stoker, count: int) -> bool:
    images = np.zeros((count, 15, 20, 1), np.uint8)
    images[1::2] = 1
    stages: list[Stage] = [{"stage": "normalize"}, {"stage": "batch", "size": 2}]
    ours = stoker.run(images, [*stages, {"stage": "timm_mixup"}])
    mixer = mixup.Mixup(0.8, 1.0, label_smoothing=0.1, num_classes=10)
    pair = torch.from_numpy(images[:2]).permute(0, 3, 1, 2)
    mixed = [mixer(pair.float(), torch.arange(2)) for _ in range(count // 2)]
    theirs = [torch.cat(part).numpy() for part in zip(*mixed, strict=True)]
    return report("Mixup", p_alike(mixtures(ours["image"], ours["target"]), mixtures(*theirs)))


def compare_repeats(stoker: Stoker) -> bool:
    """The orders are both random, so it compares where each rank meets a sample a second time."""
    length, passed = 1000, True
    for ranks in (1, 2, 4):
        patterns = []
        for rank in range(ranks):
            shard = {"stage": "shard", "index": rank, "count": ranks}
            stages: list[Stage] = [{"stage": "shuffle"}, {"stage": "repeat_augment"}, shard]
            ours = stoker.run(np.zeros((length, 8, 8, 3), np.uint8), stages)["index"]
            theirs = list(distributed_sampler.RepeatAugSampler(range(length), ranks, rank))
            patterns.append([list(ours), theirs])
        dealt = [np.array(side).T.ravel().tolist() for side in zip(*patterns, strict=True)]
        passed &= [dealt[0].index(at) for at in dealt[0]] == [dealt[1].index(at) for at in dealt[1]]
    print(f"{'RepeatAugSampler':44} {'the same pattern' if passed else 'DIFFERENT'}")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder with JPEG files in or beneath it")
    parser.add_argument("--pipebench", default="pipebench", help="the program to run")
    parser.add_argument("--count", type=int, default=10, help="how many of the photos to use")
    parser.add_argument("--draws", type=int, default=10_000, help="for each distribution")
    arguments = parser.parse_args()
    paths = sorted(p for p in arguments.photos.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    if not paths:
        parser.error(f"no JPEG files under {arguments.photos}")
    chosen = paths[:: math.ceil(len(paths) / arguments.count)]
    photos = [Image.open(path).convert("RGB").resize(SIZE) for path in chosen]
    is_path = "/" in arguments.pipebench
    stoker = Stoker(str(Path(arguments.pipebench).resolve()) if is_path else arguments.pipebench)
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002 - timm draws from the global generator.
    torch.manual_seed(0)
    torch.set_num_threads(1)

    results = [compare_operations(stoker, photos)]
    probe = photos[0].resize((44, 36))
    results += [compare_policy(stoker, probe, arguments.draws, *policy) for policy in policies()]
    results += [compare_erasing(stoker, arguments.draws), compare_mixing(stoker, arguments.draws)]
    results.append(compare_repeats(stoker))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
