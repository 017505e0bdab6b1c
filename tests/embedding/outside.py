"""A folder outside the tree, with two photos, in which to build programs that use Stoker."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"


class Outside:
    def __init__(self):
        self.temporary = tempfile.TemporaryDirectory()
        self.folder = Path(self.temporary.name)
        # Meson points a test at the libraries in the build folder.
        hidden = ("LD_LIBRARY_PATH", "CFLAGS", "CPPFLAGS")
        self.environment = {name: os.environ[name] for name in os.environ if name not in hidden}
        for label, photo in (("cat", "baseline.jpg"), ("dog", "progressive.jpg")):
            (self.folder / "photos" / label).mkdir(parents=True)
            shutil.copy(ROOT / "tests/fuzz/corpus/image" / photo, self.folder / "photos" / label)

    def run(self, *command, **variables):
        result = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode != 0:
            raise AssertionError(f"{command} failed:\n{result.stdout[-3000:]}{result.stderr}")
        return result.stdout
