"""Interleaved measurement. A machine's speed drifts, so only ratios within a round count."""

import json
import statistics
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[2] / "build"

Series = dict[str, list[float]]


@dataclass
class Setting:
    photos: Path
    scratch: Path
    rounds: int

    def photo_files(self) -> list[Path]:
        return sorted(p for p in self.photos.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))

    def interleave(self, contestants: Mapping[str, Callable[[], float]]) -> Series:
        """Runs each once a round, in an order that reverses so that drift favours none."""
        series: Series = {name: [] for name in contestants}
        for number in range(self.rounds):
            for name in list(contestants)[:: -1 if number % 2 else 1]:
                series[name].append(contestants[name]())
        return series


def output_of(program: str, *arguments: object) -> str:
    return subprocess.check_output([BUILD / "bench" / program, *map(str, arguments)], text=True)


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
