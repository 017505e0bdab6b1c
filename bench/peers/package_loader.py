"""Stoker's Python package as a contestant, delivering PyTorch's tensors."""

import itertools

import serving
import stoker

if __name__ == "__main__":
    data = stoker.from_recipe(serving.FOLDER / "photos", "train", batch=serving.BATCH, tail="drop")
    loader = stoker.Loader(data, threads=serving.WORKERS, framework="torch")
    serving.serve(stoker.__version__, (b["image"] for _ in itertools.count() for b in loader))
