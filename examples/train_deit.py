"""DeiT's recipe in a plain timm loop: python train_deit.py PHOTOS

Stoker does the repeated augmentation, RandAugment, erasing and mixing, so the loop has no Mixup.
"""

import argparse

import stoker
import timm
import torch

MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photos", help="a folder with a sub-folder for each class")
parser.add_argument("--model", default="deit_tiny_patch16_224")
parser.add_argument("--epochs", type=int, default=300)
parser.add_argument("--batch", type=int, default=64)
options = parser.parse_args()

data = (
    stoker.from_path(options.photos)
    .shuffle()
    .repeat_augment()
    .decode_random_crop("image", 224, 224, filter="bicubic")
    .random_flip("image")
    .timm_rand_augment()
    .normalize("image", mean=MEAN, std=STD)
    .random_erase("image", 0.25, fill="noise", max_area=1 / 3, max_ratio=1 / 0.3)
    .batch(options.batch, "drop")
    .timm_mixup()
)
device = "cuda" if torch.cuda.is_available() else "cpu"
loader = stoker.Loader(data, seed=1, device=device, fields=("image", "target"))
model = timm.create_model(options.model, num_classes=data.class_count).to(device)
solver = torch.optim.AdamW(model.parameters(), lr=5e-4, weight_decay=0.05)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(solver, options.epochs * len(loader))

for epoch in range(options.epochs):
    for images, targets in loader:  # The targets are dense: mixed, and smoothed.
        loss = torch.nn.functional.cross_entropy(model(images), targets)
        solver.zero_grad()
        torch.autograd.backward(loss)
        solver.step()
        schedule.step()
        print(f"epoch {epoch} loss {loss.item():.4f}")
