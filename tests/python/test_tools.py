"""Statistics, tuning, reports, and the package's two commands."""

import json
import subprocess
import sys

import pytest
import stoker
from reading import column, pipebench


def test_stats_have_the_keys_of_pipebench(photos):
    loader = stoker.Loader(stoker.from_recipe(photos, "train", size=8, batch=5))
    with pytest.raises(stoker.Error, match="not running"):
        loader.stats()
    list(loader)
    stats = loader.stats(reset=True)
    theirs = json.loads(pipebench(photos, "--size", 8, "--steps", 2, "--device", "cpu", "--json"))
    assert stats.keys() <= theirs.keys() and stats["verdict"]
    assert (stats["samples"], stats["batches"], loader.stats()["samples"]) == (12, 3, 0)


def test_a_report_and_a_trace_are_written(rows, tmp_path):
    loader = stoker.Loader(rows.batch(5), trace=True)
    list(loader)
    loader.report(tmp_path / "run.html", title="a <run>")
    assert "a &#60;run&#62;" in (tmp_path / "run.html").read_text()
    loader.save_trace(tmp_path / "trace.json")
    assert "read" in (tmp_path / "trace.json").read_text()
    with pytest.raises(stoker.Error, match="missing"):
        loader.report(tmp_path / "missing/run.html")


def test_tuning_calls_the_step_and_keeps_the_place(rows, tmp_path):
    batches = rows.shuffle().batch(5)
    expected = column(stoker.Loader(batches))
    loader, steps = stoker.Loader(batches, fields=("data", "index")), []
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    found = loader.tune(steps.append, batches=4, report=tmp_path / "tune.html")
    assert found["trials"] and len(steps) >= 4 and steps[0][0].shape == (5, 3)
    assert "<html" in (tmp_path / "tune.html").read_text()
    assert column(({"index": index} for _, index in loader)) == expected[5:]
    stats = loader.stats()
    assert (stats["threads"], stats["prefetch"]) == (found["threads"], found["prefetch"])


def test_an_exception_in_the_step_ends_the_search(rows):
    with pytest.raises(ZeroDivisionError):
        stoker.Loader(rows.batch(5)).tune(lambda batch: 1 / 0)


def test_compare_times_each_loader(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy, stoker\n"
        "old = [(numpy.ones((4, 2)), numpy.ones(4))] * 3\n"
        "def new(): return stoker.Loader(stoker.from_arrays(x=numpy.ones(12)).batch(4))\n"
    )
    command = [sys.executable, "-m", "stoker.compare", "--seconds", "0.02", "--rounds", "1"]
    names = [f"{tmp_path}/mine.py:old", f"{tmp_path}/mine.py:new"]
    old, new = json.loads(subprocess.check_output([*command, *names, "--json"])).values()
    assert new["ratio"] == new["samples_per_s"] / old["samples_per_s"] > 0
    assert "1.00x" in subprocess.check_output([*command, *names], text=True)
    wrong = subprocess.run([*command, names[0] + "er"], capture_output=True, text=True, check=False)
    assert wrong.returncode == 1 and "no attribute 'older'" in wrong.stderr


def test_the_command_runs_the_program():
    script = "from stoker._pipebench import main; main()"
    version = subprocess.check_output([sys.executable, "-c", script, "--version"], text=True)
    assert stoker.__version__ in version
