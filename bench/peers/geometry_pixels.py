#!/usr/bin/env python3
"""Compare Stoker's geometric stages with Pillow's and torchvision's, through `pipebench dump`.

Each JPEG under --photos gets a mask, boxes, and copies in 16 bits and in floats. Each stage
runs at fixed parameters, and the largest difference is printed. With --model, a timm model also
classifies every photo through its own transform and through Stoker's.
"""

import argparse
import io
import json
import math
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

Array = NDArray[Any]
Stage = dict[str, Any]

FILTERS = {
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "nearest": Image.Resampling.NEAREST,
}
FIELDS = {
    "rgb": "jpg:image",
    "u16": "u16.npy:npy[]",
    "f32": "f32.npy:npy[]",
}
ANNOTATIONS = ["mask=png", "boxes=boxes.npy:npy[]", "labels=labels.npy:npy[]"]
BOX_COUNT = 8
LEAST_AGREEMENT = 0.99


@dataclass
class Sample:
    path: Path
    images: dict[str, Image.Image]
    mask: Image.Image
    boxes: Array


def make_sample(path: Path, random: np.random.Generator) -> Sample:
    image = Image.open(path).convert("RGB")
    grey = np.asarray(image.convert("L"))
    wide = grey.astype(np.uint16) * 256 + np.asarray(image)[..., 0]
    images = {
        "rgb": image,
        "u16": Image.fromarray(wide),
        "f32": Image.fromarray(grey.astype(np.float32) / 255),
    }
    corners = np.sort(random.random((BOX_COUNT, 2, 2)), axis=1) * image.size
    boxes = corners.reshape(BOX_COUNT, 4).astype(np.float32)
    return Sample(path, images, Image.fromarray(grey // 32 * 3), boxes)


def write_tar(path: Path, samples: list[Sample]) -> None:
    with tarfile.open(path, "w") as archive:
        for number, sample in enumerate(samples):
            members = {"jpg": io.BytesIO(sample.path.read_bytes()), "png": io.BytesIO()}
            sample.mask.save(members["png"], "PNG", compress_level=1)
            arrays = {name: np.asarray(sample.images[name]) for name in ("u16", "f32")}
            arrays |= {"boxes": sample.boxes, "labels": np.arange(BOX_COUNT)}
            for name, array in arrays.items():
                np.save(members.setdefault(f"{name}.npy", io.BytesIO()), array)
            for extension, member in members.items():
                header = tarfile.TarInfo(f"{number:06d}.{extension}")
                header.size = len(member.getvalue())
                archive.addfile(header, io.BytesIO(member.getvalue()))


@dataclass
class Stoker:
    pipebench: str
    archive: Path

    def run(self, fields: list[str], stages: list[Stage]) -> Iterator[dict[str, Array]]:
        """Each sample's fields, in order."""
        source = {"stage": "files", "paths": [str(self.archive)], "fields": fields}
        pipeline = {
            "stoker_pipeline": 1,
            "stages": [source, *stages, {"stage": "batch", "size": 1}],
        }
        with tempfile.TemporaryDirectory() as name:
            file, output = Path(name, "pipeline.json"), Path(name, "output")
            file.write_text(json.dumps(pipeline))
            command = [self.pipebench, "dump", "--pipeline", str(file), "-o", str(output)]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            for image in sorted(output.glob("image_*.npy")):
                ending = image.name.removeprefix("image")
                yield {
                    path.name.removesuffix(ending): np.load(path)[0]
                    for path in output.glob(f"*{ending}")
                }


def difference(ours: Array, theirs: Any) -> float:
    expected = np.asarray(theirs, dtype=np.float64)
    if ours.shape != expected.shape:
        return math.inf
    return float(np.abs(ours - expected).max(initial=0))


def compare_filters(stoker: Stoker, samples: list[Sample]) -> bool:
    """Reducing and enlarging, with each filter and type, against Pillow."""
    allowed = {"rgb": 2, "u16": 2, "f32": 1e-6}
    passed = True
    for kind, field in FIELDS.items():
        for name, resampling in FILTERS.items():
            largest = []
            for height, width in (224, 224), (613, 701):
                stages: list[Stage] = [{"stage": "decode_image"}] if kind == "rgb" else []
                stages += [{"stage": "resize", "height": height, "width": width, "filter": name}]
                results = stoker.run([f"image={field}"], stages)
                for sample, ours in zip(samples, results, strict=True):
                    # In two steps, so that Pillow goes across first whatever its version.
                    image = sample.images[kind]
                    if kind == "u16" and name == "nearest":
                        # For this type alone, Pillow settles ties between pixels in another way.
                        image = image.convert("I")
                    stepwise = image.resize((width, image.height), resampling)
                    peers = stepwise, image
                    largest.append(
                        [
                            difference(ours["image"], p.resize((width, height), resampling))
                            for p in peers
                        ]
                    )
            across_first, as_it_is = np.max(largest, axis=0)
            print(
                f"{kind} {name}: {as_it_is:.3g}, and {across_first:.3g} if Pillow goes across first"
            )
            passed &= bool(across_first <= (0 if name == "nearest" else allowed[kind]))
    return passed


def crop_or_pad(inputs: tuple[Any, ...], *, size: tuple[int, int]) -> Any:
    """CenterCrop can pad too, but then shifts boxes by a pixel against their image."""
    across, down = (max(new - old, 0) for new, old in zip(size[::-1], inputs[0].size, strict=True))
    margins = [across // 2, down // 2, across - across // 2, down - down // 2]
    return v2.CenterCrop(size)(*v2.Pad(margins)(*inputs))


def letterbox(inputs: tuple[Any, ...], *, side: int) -> Any:
    width, height = inputs[0].size
    size = [round(length * side / max(width, height)) for length in (height, width)]
    return crop_or_pad(v2.Resize(size)(*inputs), size=(side, side))


def pad_to(inputs: tuple[Any, ...], *, side: int) -> Any:
    right, bottom = (max(side - length, 0) for length in inputs[0].size)
    return v2.Pad([0, 0, right, bottom])(*inputs)


def whole(transform: Any) -> Callable[[tuple[Any, ...]], Any]:
    return lambda inputs: transform(*inputs)


STAGES: list[tuple[Stage, Callable[[tuple[Any, ...]], Any]]] = [
    (
        {"stage": "resize_shorter", "side": 300, "max_longer": 420},
        whole(v2.Resize(300, max_size=420)),
    ),
    (
        {
            "stage": "random_scale",
            "min_scale": 0.7071,
            "max_scale": 0.7071,
            "height": 640,
            "width": 640,
        },
        whole(v2.ScaleJitter((640, 640), (0.7071, 0.7071))),
    ),
    ({"stage": "random_flip", "probability": 1}, whole(v2.RandomHorizontalFlip(1))),
    (
        {"stage": "crop_or_pad", "height": 401, "width": 150, "mask_fill": 0},
        partial(crop_or_pad, size=(401, 150)),
    ),
    (
        {"stage": "pad_if_needed", "height": 480, "width": 480, "mask_fill": 0},
        partial(pad_to, side=480),
    ),
    (
        {"stage": "letterbox", "height": 320, "width": 320, "mask_fill": 0},
        partial(letterbox, side=320),
    ),
]


def torchvision_result(
    sample: Sample, transform: Callable[[tuple[Any, ...]], Any]
) -> dict[str, Any]:
    """The mask goes as a palette image, which Pillow resizes by the nearest pixel."""
    image = sample.images["rgb"]
    boxes = tv_tensors.BoundingBoxes(sample.boxes, format="XYXY", canvas_size=image.size[::-1])
    image, mask, boxes = transform((image, sample.mask.convert("P"), boxes))
    kept = (boxes[:, 2:] > boxes[:, :2]).all(dim=1).numpy()
    return {"image": image, "mask": mask, "boxes": boxes.numpy()[kept], "labels": kept.nonzero()[0]}


def compare_stages(stoker: Stoker, samples: list[Sample]) -> bool:
    """Images, masks and boxes together, against torchvision."""
    allowed = {"image": 2, "mask": 0, "boxes": 1e-3, "labels": 0}
    marks: list[Stage] = [{"stage": "as_boxes", "per_box": ["labels"]}]
    marks += [{"stage": "decode_image", "partial": True}]
    passed = True
    for stage, transform in STAGES:
        largest = dict.fromkeys(allowed, 0.0)
        results = stoker.run(["image=jpg", *ANNOTATIONS], [*marks, stage])
        for sample, ours in zip(samples, results, strict=True):
            for name, theirs in torchvision_result(sample, transform).items():
                largest[name] = max(largest[name], difference(ours[name], theirs))
        print(
            f"{stage['stage']}:", ", ".join(f"{name} {most:.3g}" for name, most in largest.items())
        )
        passed &= all(largest[name] <= most for name, most in allowed.items())
    return passed


def compare_classes(stoker: Stoker, samples: list[Sample], name: str) -> bool:
    model = timm.create_model(name, pretrained=True).eval()
    settings = timm.data.resolve_model_data_config(model)
    transform = timm.data.create_transform(**settings)
    size = settings["input_size"][-1]
    side = math.floor(size / settings["crop_pct"])
    mean, stddev = ([255 * value for value in settings[key]] for key in ("mean", "std"))
    stages: list[Stage] = [
        {"stage": "decode_image"},
        {"stage": "resize_shorter", "side": side, "filter": settings["interpolation"]},
        {"stage": "center_crop", "height": size, "width": size},
        {"stage": "normalize", "mean": mean, "stddev": stddev},
    ]
    same = 0
    for sample, ours in zip(samples, stoker.run(["image=jpg"], stages), strict=True):
        both = torch.stack([torch.from_numpy(ours["image"]), transform(sample.images["rgb"])])
        with torch.inference_mode():
            classes = model(both).argmax(dim=1)
        same += int(classes[0] == classes[1])
    print(f"{name}: the same class for {same} of {len(samples)} photos")
    return same >= LEAST_AGREEMENT * len(samples)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipebench", default="pipebench", help="the program to run")
    parser.add_argument("--photos", type=Path, required=True, help="a folder of JPEG files")
    parser.add_argument("--most", type=int, default=200, help="how many of them to use")
    parser.add_argument("--model", help="a timm model, such as resnet18.a1_in1k")
    arguments = parser.parse_args()
    paths = sorted(p for p in arguments.photos.rglob("*") if p.suffix.lower() in {".jpg", ".jpeg"})
    if not paths:
        parser.error(f"no JPEG files under {arguments.photos}")

    random = np.random.default_rng(0)
    samples = [make_sample(path, random) for path in paths[: arguments.most]]
    with tempfile.TemporaryDirectory() as name:
        stoker = Stoker(arguments.pipebench, Path(name, "samples.tar"))
        write_tar(stoker.archive, samples)
        passed = compare_filters(stoker, samples) & compare_stages(stoker, samples)
        if arguments.model:
            passed &= compare_classes(stoker, samples, arguments.model)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
