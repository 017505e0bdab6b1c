"""Every kind of source under failing calls, files that shrink or vanish, a full disk, and time.

STOKER_SOAK_SECONDS makes the soak longer.
"""

import os
import re
import resource
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

import tap
from harness import write_npy
from pipelines import write_pipelines
from sources import COUNT, PARQUET, Sources

ROOT = Path(__file__).parents[2]


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))


class Stress(Sources):
    def fail_each(self, kind):
        sources = self.sources()
        shutil.copy(PARQUET / "plain", self.folder / "raw.parquet")
        self.text_file("raw.svm", "1 1:0.5 3:2\n-1 2:1\n")
        for source in [*sources, *self.pipelines(), *self.folder.glob("raw.*")]:
            with self.subTest(source.name):
                self.assertGreater(int(self.call(kind, source, program="FAIL_EACH").stdout), 1)

    def pipelines(self):
        """They read the files of sources(). Those that this build can run."""
        paths = write_pipelines(self.folder)
        return [path for path in paths if self.has_libraries_for("--pipeline", path)]

    def test_the_pipelines_have_every_stage(self):
        self.sources()
        texts = "".join(path.read_text() for path in write_pipelines(self.folder))
        listed = re.findall(r"^#+ `?(\w+)`?$", (ROOT / "docs/stages.md").read_text(), re.MULTILINE)
        self.assertEqual(set(listed) - {"Stages"}, set(re.findall(r'"stage": "(\w+)"', texts)))

    @unittest.skipUnless(os.environ["STOKER_TRAIN"], "the engine is not built")
    def test_each_call_of_a_predictor_may_fail(self):
        table = self.text_file("t.csv", "a,town,label\n" + "1,Oslo,0\n,Rome,1\n" * 2)
        flags = ("--prepare", "--epochs", 1, "--device", "cpu", "--checkpoint", self.folder)
        self.call("fit", table, *flags, program="STOKER_TRAIN")
        for kind in ("reads", "allocations"):
            result = self.call(kind, table, self.folder / "model.safetensors", program="FAIL_EACH")
            self.assertGreater(int(result.stdout), 5)

    def test_each_read_may_fail(self):
        self.fail_each("reads")

    def test_each_allocation_may_fail(self):
        self.fail_each("allocations")

    def harm_while_running(self, source, harm):
        """The run ends by naming the file, and once that is back, goes on from the saved state."""
        state = self.folder / "state"
        victim = next(source.rglob("*.[jm][pd][gb]")) if source.is_dir() else source
        backup = shutil.copy(victim, self.folder / "backup")
        flags = [source, "--batch", "2", "--device", "cpu", "--threads", "2"]
        output = self.folder / "dump"
        command = [os.environ["PIPEBENCH"], "dump", *flags, "--epochs", "99999999", "-o", output]
        with subprocess.Popen([*command, "--save-state", state], stderr=subprocess.PIPE) as run:
            while run.poll() is None and not (output / "index_000003.npy").exists():
                time.sleep(0.005)
            harm(victim)
            errors = run.communicate(timeout=100)[1].decode()
        self.assertEqual(run.returncode, 1, errors)
        self.assertIn(victim.name if source.name == "photos" else source.name, errors)
        shutil.copy(backup, victim)
        steps = len(list(output.glob("index_*")))
        shutil.rmtree(output)
        rest = self.dump(*flags, "--epochs", 99999999, "--steps", 2, "--load-state", state)
        whole = self.dump(*flags, "--epochs", 99999999, "--steps", steps + 2)
        self.assertEqual(rest, {name: batches[steps:] for name, batches in whole.items()})

    def test_a_file_shrinks(self):
        for source in self.read_while_running():
            with self.subTest(source.name):
                self.harm_while_running(source, lambda path: os.truncate(path, 0))

    def test_a_file_vanishes(self):
        self.harm_while_running(self.photos(COUNT), os.unlink)

    def test_a_mapped_file_shrinks_under_busy_workers(self):
        rows = write_npy(self.folder / "rows.npy", "<f4", (4096, 256), bytes(1 << 22))
        command = [os.environ["PIPEBENCH"], rows, "--device", "cpu", "--epochs", "99999999"]
        with subprocess.Popen([*command, "--threads", "4"], stderr=subprocess.PIPE) as run:
            while run.poll() is None and len(os.listdir(f"/proc/{run.pid}/task")) < 5:
                time.sleep(0.005)
            time.sleep(0.05)
            os.truncate(rows, 0)
            errors = run.communicate(timeout=100)[1].decode()
        self.assertEqual(run.returncode, 1, errors)
        self.assertIn("rows.npy has shrunk", errors)

    def test_a_full_disk_keeps_the_old_file(self):
        photos = self.photos(COUNT)
        texts = self.text_file("lines.tsv", "".join(f"{n % 2}\tword{n} more\n" for n in range(30)))
        for source, flag in [
            (photos, "--save-state"),
            (photos, "--trace"),
            (photos, "--report"),
            (photos, "--seek-file"),
            (texts, "--save-vocab"),
        ]:
            with self.subTest(flag):
                path = self.folder / flag
                self.call(
                    source, "--steps", 1, "--batch", 1, "--no-shuffle", "--prefetch", 0, flag, path
                )
                before = path.read_bytes(), sorted(self.folder.iterdir())
                options = {"status": 1, "preexec_fn": limit_file_size}
                self.assertIn(
                    str(path), self.call(source, "--epochs", 2, flag, path, **options).stderr
                )
                self.assertEqual((path.read_bytes(), sorted(self.folder.iterdir())), before)

    def test_a_soak_leaves_nothing_behind(self):
        self.soak(self.folder, self.sources() + self.pipelines())


if __name__ == "__main__":
    tap.main()
