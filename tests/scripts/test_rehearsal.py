"""Every step of the GPU bundle, on the real programs under the simulator. No time is real."""

import os
import shutil
import subprocess
import sys

import tap
from bundles import BundleTest
from mocks import ROOT

UNDERSTUDY = f"exec {sys.executable} -S {ROOT}/tests/scripts/understudy.py"


class Rehearsal(BundleTest):
    def test_every_step_passes_and_gives_its_figures(self):
        for name in ("copy-baseline", "pipebench", "scaling", "stoker-train", "write-images"):
            self.program(name, f'{UNDERSTUDY} {os.environ[name.upper().replace("-", "_")]} "$@"')
        # tests/python rehearses python_streams.py.
        self.mock("path/python3", f'case $1 in -c | python_*) ;; *) {UNDERSTUDY} "$@" ;; esac')
        shutil.copy(ROOT / "bench/gpu/compare-devices", self.contents)
        shutil.copytree(os.environ["SAMPLES"], self.contents / "samples")
        shapes = subprocess.check_output(os.environ["MODEL_SHAPES"])
        (self.contents / "shapes.json").write_bytes(shapes)
        self.assertEqual(self.run_bundle(), 0, self.table())
        # The simulator has two GPUs.
        self.assertEqual(list(self.steps())[-1], "lstm512-gpus-2")
        missing = [name for name, figure in self.results()["figures"].items() if figure is None]
        # These are divided by the time of a kernel, which is zero under the simulator.
        missing = [name for name in missing if not name.endswith(("over_sgd", "bandwidth_share"))]
        self.assertEqual(missing, [], self.table())

    def test_the_pictures_are_distinct_and_vary(self):
        subprocess.run([os.environ["WRITE_IMAGES"], self.folder / "images", "40"], check=True)
        pictures = {path.read_bytes() for path in self.folder.glob("images/*/*.jpg")}
        self.assertEqual(len(pictures), 40)
        sizes = sorted(map(len, pictures))
        self.assertTrue(50_000 < sum(sizes) / 40 < 200_000 and sizes[-1] > 4 * sizes[0], sizes)


if __name__ == "__main__":
    tap.main()
