"""Fixtures, and the option --tap, with which pytest reports in the protocol that meson reads."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import stoker


class Tap:
    """For use with `-p no:terminal`."""

    count = 0

    def pytest_collectreport(self, report):
        if report.failed:
            self.show(report)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.show(report)

    def show(self, report):
        self.count += 1
        name = report.nodeid.split("::")[-1]
        note = f" # SKIP {report.longrepr[2]}" if report.skipped else ""
        print(f"{'not ok' if report.failed else 'ok'} {self.count} - {name}{note}", flush=True)
        if report.failed:
            print(report.longrepr, file=sys.stderr)

    def pytest_unconfigure(self):
        print(f"1..{self.count}")


def pytest_addoption(parser):
    parser.addoption("--tap", action="store_true", help="report in the Test Anything Protocol")


def pytest_configure(config):
    if config.getoption("tap"):
        config.pluginmanager.register(Tap())


@pytest.fixture
def photos(tmp_path):
    """Twelve JPEGs in the classes cat and dog."""
    paths = [tmp_path / "photos" / kind / f"{n}.jpg" for kind in ("cat", "dog") for n in range(6)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([os.environ["MAKE_PHOTOS"], *paths], check=True)
    return tmp_path / "photos"


@pytest.fixture
def rows():
    """Row r of 50 has the data 3r, 3r + 1 and 3r + 2, and the label r % 5."""
    data = np.arange(150, dtype=np.float32).reshape(50, 3)
    return stoker.from_arrays(data=data, label=np.arange(50) % 5)


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a process of its own, which must end well and complain of nothing."""

    def run(script):
        text = "import os, signal, threading, time, numpy as np, stoker\n" + textwrap.dedent(script)
        command = [sys.executable, "-X", "faulthandler", "-c", text]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run
