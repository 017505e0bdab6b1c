"""Runs contestants by turns. Each starts once, and between its turns is stopped with its queues as
they are, so every slice is of its steady state and has the machine to itself."""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from environments import Unavailable, last_line

TARGETS = Path(__file__).resolve().parents[1] / "targets"
SETTLING_SECONDS = 0.2
PATIENCE_SECONDS = 300
TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class Slice:
    rate: float
    per_cpu_second: float
    memory_bytes: int


class Contestant:
    """A process group that prints its version at its first batch, and then counts of samples."""

    def __init__(self, command: Sequence[object], log: Path) -> None:
        self.log = log
        self.slices: list[Slice] = []
        self.version = ""
        self.first_batch_seconds = 0.0
        self.started = time.monotonic()
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                list(map(str, command)),
                bufsize=0,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
                env=os.environ | {"PYTHONPATH": str(TARGETS)},
            )

    def read_line(self) -> str:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0]:
            raise Unavailable(f"it gave no batch in {PATIENCE_SECONDS} s")
        line = self.process.stdout.readline()
        if not line:
            raise Unavailable(f"it failed: {last_line(self.log)}")
        return line.decode().strip()

    def count_after(self, seconds: float) -> int:
        """The count at the first report that comes that much later."""
        deadline = time.monotonic() + seconds
        while True:
            count = int(self.read_line())
            if time.monotonic() >= deadline:
                return count

    def members(self) -> Iterator[tuple[Path, list[str]]]:
        """The folder in /proc and the fields of `stat` after the name, for each of the group."""
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.getpgid(int(folder.name)) == self.process.pid:
                    yield folder, (folder / "stat").read_text().rpartition(")")[2].split()

    def cpu_seconds(self) -> float:
        """User and system time, with that of children that have ended."""
        ticks = sum(int(field) for _, fields in self.members() for field in fields[11:15])
        return ticks / TICKS_A_SECOND

    def memory_bytes(self) -> int:
        """The proportional set size, which counts shared pages once."""
        summaries = "".join((folder / "smaps_rollup").read_text() for folder, _ in self.members())
        return sum(
            1024 * int(line.split()[1])
            for line in summaries.splitlines()
            if line.startswith("Pss:")
        )

    def warm_up(self, samples: int) -> None:
        self.version = self.read_line()
        self.first_batch_seconds = time.monotonic() - self.started
        while int(self.read_line()) < samples:
            pass
        os.killpg(self.process.pid, signal.SIGSTOP)

    def take_turn(self, seconds: float) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)
        before = self.count_after(SETTLING_SECONDS)
        start, cpu_start = time.monotonic(), self.cpu_seconds()
        samples = self.count_after(seconds) - before
        elapsed, cpu = time.monotonic() - start, self.cpu_seconds() - cpu_start
        os.killpg(self.process.pid, signal.SIGSTOP)
        self.slices.append(Slice(samples / elapsed, samples / cpu, self.memory_bytes()))

    def end(self) -> None:
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
