"""The GPU bundle's check of streams, on the CUDA simulator and a stand-in for PyTorch."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def check_streams(**settings):
    settings["LD_PRELOAD"] = os.environ["SIMULATED_LIBRARY"]
    settings["PYTHONPATH"] = f"{HERE / 'simulated'}:{os.environ['PYTHONPATH']}"
    command = [sys.executable, HERE / "../../bench/gpu/python_streams.py"]
    environment = os.environ | settings
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_tensors_are_ordered_on_the_current_stream():
    done = check_streams()
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert done.stdout.count("ok") == 6


def test_the_check_fails_if_the_stream_is_not_told():
    lines = check_streams(HIDE_STREAM="1").stdout.splitlines()
    assert [line.split(" - ")[0] for line in lines[:3]] == ["not ok 1", "ok 2", "not ok 3"]
