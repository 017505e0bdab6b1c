"""Interleaved measurement. A machine's speed drifts, so only ratios within a round count."""

import itertools
import json
import statistics
import subprocess
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[2] / "build"
running_build = ContextVar("running_build", default=BUILD)

Series = dict[str, list[float]]


@dataclass
class Setting:
    photos: Path
    scratch: Path
    rounds: int
    # Another build folder, whose programs take turns with ours.
    against: Path | None = None

    def photo_files(self) -> list[Path]:
        return sorted(p for p in self.photos.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))

    def interleave(self, contestants: Mapping[str, Callable[[], float]]) -> Series:
        """Runs each once a round, in an order that reverses so that drift favours none."""
        series: Series = {name: [] for name in contestants}
        theirs: Series = {name: [] for name in contestants}
        builds = [(BUILD, series), *([(self.against, theirs)] if self.against else [])]
        for number in range(self.rounds):
            turns = list(itertools.product(contestants, builds))
            for name, (build, figures) in turns[:: -1 if number % 2 else 1]:
                chosen = running_build.set(build)
                figures[name].append(contestants[name]())
                running_build.reset(chosen)
        for name in contestants if self.against else ():
            both = {"ours": series[name], "theirs": theirs[name]}
            show_ratio(f"  {name}: over the other build's figure", both, "ours", "theirs")
        return series


def output_of(program: str, *arguments: object) -> str:
    path = running_build.get() / "bench" / program
    return subprocess.check_output([path, *map(str, arguments)], text=True)


def number_from(program: str, *arguments: object) -> float:
    return float(output_of(program, *arguments))


def pipebench(*arguments: object) -> Any:
    return json.loads(output_of("pipebench", *arguments, "--device", "cpu", "--json"))


def figure(key: str, *arguments: object) -> float:
    return float(pipebench(*arguments)[key])


def show(title: str, values: list[float], target: str = "") -> None:
    spread = f"{min(values):.4g} to {max(values):.4g}"
    print(f"{title:62} {statistics.median(values):10.4g}  ({spread})  {target}", flush=True)


def show_ratio(title: str, series: Series, over: str, under: str, target: str = "") -> None:
    show(title, [a / b for a, b in zip(series[over], series[under], strict=True)], target)
