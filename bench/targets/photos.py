"""The train recipe on real photos, and what opening a large data set costs."""

import itertools
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from containers import Records, write_lmdb, write_tar, write_tfrecord
from rounds import Setting, figure, number_from, pipebench, show, show_ratio

PASSES = 8
RECIPES = ("train", "eval")


def cpu_per_image(source: Path, *flags: object) -> float:
    report = pipebench(source, "--epochs", PASSES, *flags)
    return float(report["cpu_s"] / report["samples"])


def decode(setting: Setting) -> None:
    files = setting.photo_files()
    records = [(file.read_bytes(), label) for label, file in enumerate(files)]
    sources = {
        "folder": setting.photos,
        "LMDB": write_lmdb(setting.scratch / "photos-lmdb", records),
        "tar": write_tar(setting.scratch / "photos.tar", records),
        "TFRecord": write_tfrecord(setting.scratch / "photos.tfrecord", records),
    }
    contestants: dict[str, Callable[[], float]] = {
        "bare": partial(number_from, "bare_decode", PASSES, *files),
        **{name: partial(cpu_per_image, path) for name, path in sources.items()},
    }
    series = setting.interleave(contestants)
    show("bare region decode, CPU ms an image", [1e3 * seconds for seconds in series["bare"]])
    for name in ("folder", "LMDB"):
        show_ratio(f"{name}: CPU time over the bare decode's", series, name, "bare", "<= 1.35")
    for name in ("tar", "TFRecord"):
        show_ratio(f"{name}: CPU time over the folder's", series, name, "folder", "<= 1.05")


def recipes(setting: Setting) -> None:
    """With --against, the ratios are the gains over that build."""

    def rate(recipe: str) -> float:
        report = pipebench(setting.photos, "--recipe", recipe, "--seconds", 1.5)
        return float(report["samples"] / report["load_cpu_s"])

    series = setting.interleave({f"{name} recipe": partial(rate, name) for name in RECIPES})
    for name, rates in series.items():
        show(f"{name}: images a CPU second", rates)


def seek(setting: Setting) -> None:
    """Small batches keep a single epoch from being mostly first touches of memory."""
    kept = setting.scratch / "photos.seek"
    warm = ("--seek-file", kept)
    pipebench(setting.photos, "--epochs", 1, *warm)
    report = pipebench(setting.photos, "--epochs", 1, *warm)
    show(
        "seekable: share of the images that take the fast path",
        [report["seek_hits"] / report["samples"]],
    )
    show("seekable: index bytes an image", [report["seek_bytes"] / report["samples"]])
    lean = (setting.photos, "--threads", 1, "--batch", 8, "--prefetch", 2, "--epochs")

    def cost(*flags: object) -> float:
        run = pipebench(*lean, *flags)
        return float(run["load_cpu_s"] / run["samples"])

    series = setting.interleave(
        {
            "plain": partial(cost, PASSES),
            "warm": partial(cost, PASSES, *warm),
            "plain epoch": partial(cost, 1),
            "first epoch": partial(cost, 1, "--seek-index"),
        }
    )
    for name in ("plain", "warm"):
        show(f"seekable: {name}, CPU ms an image", [1e3 * seconds for seconds in series[name]])
    show_ratio("seekable: images a CPU second over plain", series, "plain", "warm", ">= 1.3")
    show_ratio("seekable: first epoch's CPU time over plain", series, "first epoch", "plain epoch")


def threads(setting: Setting) -> None:
    rate = partial(figure, "samples_per_s", setting.photos, "--seconds", 2, "--threads")
    series = setting.interleave({"one": partial(rate, 1), "two": partial(rate, 2)})
    show("two threads, images/s", series["two"])
    show_ratio("two threads over one", series, "two", "one", ">= 1.85")
    flags = ("--threads", 2, "--prefetch", 2, "--steps", 12, "--step-ms", 100)
    reports = [pipebench(setting.photos, *flags) for _ in range(setting.rounds)]
    show(
        "peak memory with the queue full, MB", [r["peak_rss_bytes"] / 1e6 for r in reports], "< 180"
    )
    show("first batch, s", [report["first_batch_s"] for report in reports], "< 0.3")


def write_folder(path: Path, records: Records) -> Path:
    for index, (image, label) in enumerate(records):
        (path / f"{label:04}").mkdir(parents=True, exist_ok=True)
        (path / f"{label:04}/{index:08}.jpg").write_bytes(image)
    return path


def scale(setting: Setting) -> None:
    """The records are never read, so a JPEG's signature stands in for each."""
    counts = (130_000, 1_300_000)
    writers = {"folder": write_folder, "tar": write_tar, "TFRecord": write_tfrecord}
    for name, write in writers.items():
        folder = setting.scratch / "scale"
        folder.mkdir()
        image = b"" if name == "folder" else b"\xff\xd8\xff\xe0"
        opening = {}
        for count in counts:
            records = zip(itertools.repeat(image, count), itertools.cycle(range(1000)))
            flags = ("--steps", 0, "--threads", 1, "--batch", 1, "--size", 8)
            opening[str(count)] = partial(pipebench, write(folder / str(count), records), *flags)
        small, large = opening
        series = setting.interleave({key: partial(cpu_of, run) for key, run in opening.items()})
        show(f"{name}: opening 1.3 million records, CPU s", series[large])
        show_ratio(f"{name}: over opening 130,000", series, large, small, "about 10")
        growth = opening[large]()["peak_rss_bytes"] - opening[small]()["peak_rss_bytes"]
        show(f"{name}: peak bytes a record, with its name", [growth / (counts[1] - counts[0])])
        shutil.rmtree(folder)


def cpu_of(run: Callable[[], dict[str, float]]) -> float:
    return run()["cpu_s"]
