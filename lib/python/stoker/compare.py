"""Times your own loaders side by side: python -m stoker.compare train.py:old train.py:new

Each LOADER is FILE.py:NAME or MODULE:NAME, where NAME is a loader, or a function that makes one
from no arguments. It may also be a pipeline file. They take turns, so that a machine whose speed
drifts favours none, and a pass that ends starts again. Nothing uses the batches.
"""

import argparse
import importlib
import json
import statistics
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import stoker


def _rows(batch: Any) -> int:
    if isinstance(batch, Mapping):
        return _rows(batch["index"] if "index" in batch else next(iter(batch.values())))
    is_several = isinstance(batch, tuple | list) and hasattr(batch[0], "shape")
    return len(batch[0] if is_several else batch)


def _endless(loader: Iterable[Any]) -> Iterator[int]:
    while True:
        rows = 0
        for batch in loader:
            yield (rows := _rows(batch))
        if not rows:
            raise ValueError("a pass over one of the loaders gave no batch")


def _turn(loader: Iterable[Any], seconds: float) -> tuple[float, float]:
    """The wait for the first batch, and the samples a second after it."""
    asked = time.perf_counter()
    batches = _endless(loader)
    next(batches)
    start, samples = time.perf_counter(), 0
    while not samples or time.perf_counter() < start + seconds:
        samples += next(batches)
    rate = samples / (time.perf_counter() - start)
    # Its workers must not load ahead during another's turn.
    if isinstance(loader, stoker.Loader):
        loader.close()
    return start - asked, rate


def compare(
    loaders: Mapping[str, Iterable[Any]], *, seconds: float = 5, rounds: int = 3
) -> dict[str, dict[str, float]]:
    """For each loader the medians of `samples_per_s`, `first_batch_s` and `ratio` to the first."""
    turns: dict[str, list[tuple[float, float]]] = {name: [] for name in loaders}
    for number in range(rounds):
        for name in list(loaders)[:: -1 if number % 2 else 1]:
            turns[name].append(_turn(loaders[name], seconds))
    first = next(iter(turns.values()))
    return {
        name: {
            "samples_per_s": statistics.median(rate for _, rate in own),
            "first_batch_s": statistics.median(wait for wait, _ in own),
            "ratio": statistics.median(a[1] / b[1] for a, b in zip(own, first, strict=True)),
        }
        for name, own in turns.items()
    }


def _find(given: str) -> Any:
    if given.endswith(".json"):
        return stoker.from_pipeline(given)
    module, _, name = given.rpartition(":")
    if not module:
        raise ValueError("it must be FILE.py:NAME, MODULE:NAME or a pipeline file")
    if module.endswith(".py"):
        sys.path.insert(0, str(Path(module).resolve(strict=True).parent))
        module = Path(module).stem
    found = getattr(importlib.import_module(module), name)
    return found() if callable(found) else found


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m stoker.compare",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("loaders", nargs="+", metavar="LOADER")
    parser.add_argument("--seconds", type=float, default=5, help="of each turn (default 5)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each (default 3)")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    loaders = {}
    for given in arguments.loaders:
        try:
            found = _find(given)
            loaders[given] = stoker.Loader(found) if isinstance(found, stoker.Dataset) else found
        except (stoker.Error, OSError, ImportError, AttributeError, ValueError) as error:
            parser.exit(1, f"{given}: {error}\n")
    figures = compare(loaders, seconds=arguments.seconds, rounds=arguments.rounds)
    if arguments.json:
        print(json.dumps(figures))
        return
    width = max(map(len, ["loader", *figures]))
    print(f"{'loader':{width}}  {'samples/s':>12}  {'first batch':>11}  {'ratio':>8}")
    for name, own in figures.items():
        rate, wait, ratio = own.values()
        print(f"{name:{width}}  {rate:12,.0f}  {wait:9.3f} s  {ratio:7.2f}x")


if __name__ == "__main__":
    main()
