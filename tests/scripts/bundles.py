"""A GPU bundle with the real scripts, and stand-ins for its programs."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from mocks import ROOT, ScriptTest

LISTED = re.search(r"programs='(.*?)'", (ROOT / "bench/gpu-bundle").read_text(), re.DOTALL)[1]
HARDWARE_TESTS = ("finishing", "kernel", "layers", "models", "staging", "training")
PROGRAMS = [Path(path).name for path in LISTED.split()]
PROGRAMS += [f"cuda-hardware-{name}" for name in HARDWARE_TESTS]


class BundleTest(ScriptTest):
    def setUp(self):
        super().setUp()
        self.contents = self.folder / "contents"
        shutil.copytree(ROOT / "bench/gpu", self.contents)
        shutil.move(self.contents / "run", self.folder)
        (self.contents / "commit").write_text("abc\n")
        for name in PROGRAMS:
            self.program(name, "true")
        self.mock("contents/compare-devices", "true")
        self.mock("path/nvidia-smi", "echo Mock")
        self.mock("path/compute-sanitizer", 'while [ "${1#--}" != "$1" ]; do shift 2; done; "$@"')

    def program(self, name, body):
        self.mock(f"contents/bin/{name}", body)

    def start(self, *arguments):
        pack = ["tar", "-czf", "contents.tar.gz", "-C", "contents", "."]
        subprocess.run(pack, cwd=self.folder, check=True)
        places = {"PATH": f"{self.folder}/path:{os.defpath}", "TMPDIR": str(self.folder)}
        return subprocess.Popen(
            ["./run", "-o", "results", *arguments],
            cwd=self.folder,
            env=os.environ | places,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def run_bundle(self, *arguments):
        return self.start(*arguments).wait()

    def results(self):
        return json.loads((self.folder / "results/results.json").read_text())

    def table(self):
        return (self.folder / "results/table.txt").read_text()

    def steps(self):
        return {step["name"]: step["result"] for step in self.results()["steps"]}

    def bad_steps(self):
        return {name: result for name, result in self.steps().items() if result != "ok"}
