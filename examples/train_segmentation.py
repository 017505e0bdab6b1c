"""Semantic segmentation with torchvision: python train_segmentation.py IMAGES MASKS

Each image's mask is the file of the same stem in MASKS, as in Pascal VOC. It follows its image
through the scaling, flip and crop, and is padded with the index that the loss ignores.
"""

import argparse

import stoker
import torch
from torchvision.models.segmentation import lraspp_mobilenet_v3_large

IGNORED = 255

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("images")
parser.add_argument("masks")
parser.add_argument("--classes", type=int, default=21)
parser.add_argument("--size", type=int, default=480)
parser.add_argument("--epochs", type=int, default=30)
parser.add_argument("--batch", type=int, default=8)
options = parser.parse_args()

data = stoker.from_recipe(
    options.images,
    "segment",
    masks=options.masks,
    size=options.size,
    batch=options.batch,
    tail="drop",
)
device = "cuda" if torch.cuda.is_available() else "cpu"
loader = stoker.Loader(data, seed=1, device=device, fields=("image", "mask"))
model = lraspp_mobilenet_v3_large(num_classes=options.classes, weights_backbone=None).to(device)
solver = torch.optim.AdamW(model.parameters(), lr=1e-3)

for epoch in range(options.epochs):
    for images, masks in loader:
        scores = model(images)["out"]
        loss = torch.nn.functional.cross_entropy(scores, masks.long(), ignore_index=IGNORED)
        solver.zero_grad()
        torch.autograd.backward(loss)
        solver.step()
        print(f"epoch {epoch} loss {loss.item():.4f}")
