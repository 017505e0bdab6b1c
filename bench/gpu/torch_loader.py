"""A tuned PyTorch DataLoader on the ImageNet training recipe. Prints one JSON object.

Workers decode, crop and flip to uint8; batches are pinned, uploaded without blocking and
normalised on the device. That is the same split of work as Stoker's.
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torchvision
from torchvision.transforms import v2

SIZE = 224
MEAN = (123.675, 116.28, 103.53)
STD = (58.395, 57.12, 57.375)
PREFETCH = 2


class Images:
    """The JPEG files under a folder, augmented."""

    def __init__(self, folder: Path) -> None:
        self.paths = sorted(
            str(path) for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg")
        )
        self.augment = v2.Compose(
            [v2.RandomResizedCrop(SIZE, antialias=True), v2.RandomHorizontalFlip()]
        )

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        encoded = torchvision.io.read_file(self.paths[index])
        image = torchvision.io.decode_image(encoded, mode=torchvision.io.ImageReadMode.RGB)
        return self.augment(image).contiguous(), index


def endless_order(count: int) -> Iterator[int]:
    """Shuffles anew for each epoch, so the workers never drain."""
    while True:
        yield from torch.randperm(count).tolist()


def measure(images: Images, options: argparse.Namespace) -> float:
    """Returns images per second, once the workers' head start is used up."""
    device = torch.device(options.device)
    on_gpu = device.type == "cuda"
    loader = torch.utils.data.DataLoader(
        images,
        batch_size=options.batch,
        sampler=endless_order(len(images)),
        num_workers=options.workers,
        prefetch_factor=PREFETCH,
        pin_memory=on_gpu,
    )
    mean = torch.tensor(MEAN, device=device).view(1, 3, 1, 1)
    scale = 1 / torch.tensor(STD, device=device).view(1, 3, 1, 1)
    batches = iter(loader)

    def run_round() -> int:
        """Workers deliver in turn, so only whole rounds give their true rate."""
        for _ in range(options.workers):
            pixels, labels = next(batches)
            labels.to(device, non_blocking=True)
            torch.sub(pixels.to(device, non_blocking=True), mean).mul_(scale)
        return int(options.workers * options.batch)

    def now() -> float:
        if on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    for _ in range(PREFETCH + 1):
        run_round()
    start = now()
    samples = 0
    while time.perf_counter() - start < options.seconds:
        samples += run_round()
    return samples / (now() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int, required=True)
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--seconds", type=float, default=8)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    images = Images(options.folder)
    if len(images) == 0:
        parser.error(f"there is no JPEG file under {options.folder}")
    torch.set_num_threads(1)
    result = {
        "torch": torch.__version__,
        "device": options.device,
        "workers": options.workers,
        "samples_per_s": measure(images, options),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
