"""Starts programs under mpirun, on this machine alone."""

import contextlib
import json
import os
import shutil
import struct
import subprocess
import time
import unittest

from harness import ProgramTest, write_stripes
from mpirun import local_mpirun

# Ranks share cores, and those that are killed need no grace.
MPIRUN_FLAGS = "--mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0"
# Debian's Open MPI 4 misreads the notice that MPI_Abort() sends, and now and then crashes on it.
NO_NOTICES = "--mca orte_execute_quiet 1"
# Only so that a hang fails the test with its output.
HANG_SECONDS = 150
# Between weights whose gradients were added in another order.
TOLERANCE = 1e-5

needs_mpi = unittest.skipUnless("MPIRUN" in os.environ, "needs Open MPI, and no ThreadSanitizer")


def weights_of(path):
    """Every number of the net's own tensors, in the order of their names."""
    data = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    numbers = []
    for name, tensor in sorted(json.loads(data[8:start]).items()):
        if not name.startswith(("stoker.", "__")):
            begin, end = tensor["data_offsets"]
            numbers += memoryview(data)[start + begin : start + end].cast("f")
    return numbers


class LaunchTest(ProgramTest):
    def mpirun(self):
        return local_mpirun(os.environ["MPIRUN"])

    def command(self, *groups, program="STOKER_TRAIN", binding="none", notices=False):
        """Each group is a count of ranks and their arguments. `program` may be a path."""
        words = [*self.mpirun(), *MPIRUN_FLAGS.split(), "--bind-to", binding]
        words += [] if notices else NO_NOTICES.split()
        for count, *arguments in groups:
            words += ["-n", count, os.environ.get(program, program), *arguments, ":"]
        return [str(word) for word in words[:-1]]

    def environment(self):
        # Open MPI leaks, and its session folder is to go with the test's.
        leaks = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"
        return {**os.environ, "ASAN_OPTIONS": leaks, "TMPDIR": str(self.folder)}

    def launch(self, *groups, status=0, **options):
        result = subprocess.run(
            self.command(*groups, **options),
            env=self.environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=HANG_SECONDS,
            check=False,
        )
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertNotIn("Sanitizer", result.stderr)
        return result

    @contextlib.contextmanager
    def running(self, command, checkpoint):
        """The job, once it has saved in the folder `checkpoint`."""
        with subprocess.Popen(
            command,
            env=self.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as job:
            try:
                deadline = time.monotonic() + HANG_SECONDS
                while not (checkpoint / "model.safetensors").exists():
                    self.assertTrue(job.poll() is None and time.monotonic() < deadline)
                    time.sleep(0.02)
                yield job
            finally:
                job.terminate()

    def simulated_program(self):
        if "SIMULATED_STOKER_TRAIN" not in os.environ:
            self.skipTest("this build does not train with CUDA")
        shutil.copy(os.environ["MPI_MODULE"], self.folder)
        return shutil.copy(os.environ["SIMULATED_STOKER_TRAIN"], self.folder)

    def fit(self, ranks, global_batch, *arguments):
        """The report. With 0 ranks, there is no launcher."""
        fit = ("fit", *arguments, "--batch", global_batch // max(ranks, 1), "--device", "cpu")
        if ranks == 0:
            return self.json(*fit, program="STOKER_TRAIN")
        report = json.loads(self.launch((ranks, *fit, "--json")).stdout)
        digests = [rank["weights_digest"] for rank in report["by_rank"]]
        self.assertEqual((report["ranks"], digests), (ranks, [report["weights_digest"]] * ranks))
        return report

    def distance(self, first, second):
        pairs = (weights_of(self.folder / name / "model.safetensors") for name in (first, second))
        return max(abs(a - b) for a, b in zip(*pairs, strict=True))

    def stripes(self, count):
        """The flags for noisy 8x8 images, striped across or down."""
        images, labels = write_stripes(self.folder, count, count)
        return images, "--labels", labels
