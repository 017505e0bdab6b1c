"""Photos in both of Hugging Face's Parquet layouts, against the same photos in a folder."""

import json
import re
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from rounds import BUILD, Setting, pipebench, show, show_ratio

# Enough for the groups not to stay in memory from one epoch to the next.
PHOTOS = 3200
LAYOUTS: dict[str, dict[str, Any]] = {
    "100 rows in a snappy page": {"row_group_size": 100},
    "verbatim": {
        "row_group_size": 1000,
        "compression": "none",
        "use_dictionary": False,
        "write_batch_size": 8,
        "write_page_index": True,
    },
}


def write_copies(setting: Setting) -> tuple[dict[str, Path], int]:
    """Each copy gets an ending of its own, or a dictionary would hold it only once."""
    files = setting.photo_files()
    images = [files[row % len(files)].read_bytes() + b"%d" % row for row in range(PHOTOS)]
    sources = {"folder": setting.scratch / "folder"}
    for row, image in enumerate(images):
        path = sources["folder"] / str(row % 10) / f"{row}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(image)
    table = pa.table(
        {
            "image": [{"bytes": image, "path": f"{row}.jpg"} for row, image in enumerate(images)],
            "label": [row % 10 for row in range(PHOTOS)],
        }
    )
    for number, (name, settings) in enumerate(LAYOUTS.items()):
        sources[name] = setting.scratch / f"{number}.parquet"
        pq.write_table(table, sources[name], **settings)
    return sources, sum(map(len, images))


def cpu_per_image(source: Path) -> float:
    report = pipebench(source, "--threads", 2, "--batch", 64, "--epochs", 1)
    return float(report["cpu_s"] / report["samples"])


def bytes_read(source: Path, rank: int, ranks: int) -> int:
    """The shell's count includes that of the children that it has waited for."""
    command = [BUILD / "bench/pipebench", source, "--device", "cpu", "--json", "--threads", "2"]
    command += ["--batch", "64", "--epochs", "1", "--shard", f"{rank}/{ranks}"]
    script = '"$@" && cat /proc/$$/io'
    output = subprocess.check_output(["sh", "-c", script, "sh", *map(str, command)], text=True)
    assert json.JSONDecoder().raw_decode(output)[0]["samples"] == PHOTOS // ranks
    return int(re.findall(r"rchar: (\d+)", output)[0])


def parquet(setting: Setting) -> None:
    sources, used = write_copies(setting)
    series = setting.interleave({name: partial(cpu_per_image, at) for name, at in sources.items()})
    for name in LAYOUTS:
        show_ratio(f"{name}: CPU time over a folder's", series, name, "folder", "at most 1.25")
        for ranks in (1, 4):
            read = sum(bytes_read(sources[name], rank, ranks) for rank in range(ranks))
            show(f"{name}: bytes read over used, {ranks} ranks", [read / used], "at most 1.1")
