"""Folders include one another in one direction only, so each can be read without its users."""

import graphlib
import itertools
import os
import re
import tempfile
import unittest
from pathlib import Path

import tap

ROOT = Path(__file__).resolve().parents[2]
TREES = ("lib", "kernels", "pipeline", "bench")
SUFFIXES = (".c", ".h", ".cu", ".cuh", ".cpp")


def includes(root):
    """Each source file with each file of the project that it includes, both relative to `root`."""
    for path in sorted(path for tree in TREES for path in (root / tree).rglob("*")):
        if path.suffix in SUFFIXES:
            for name in re.findall(
                r'^\s*#\s*include ["<](.*?)[">]', path.read_text(), re.MULTILINE
            ):
                # As the compiler does: beside the file first, and then from the top.
                found = [place / name for place in (path.parent, root) if (place / name).is_file()]
                if found:
                    yield path.relative_to(root), Path(os.path.relpath(found[0], root))


def find_circle(root):
    """The includes that make one circle of folders; none if there is no circle."""
    uses = {}
    for file, header in includes(root):
        if file.parent != header.parent:
            uses.setdefault(file.parent, {})[header.parent] = f"{file} includes {header}"
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        folders = error.args[1]
        return sorted(uses[user][used] for used, user in itertools.pairwise(folders))
    return []


class Includes(unittest.TestCase):
    def test_there_is_no_circle_between_folders(self):
        self.assertEqual(find_circle(ROOT), [])

    def test_a_circle_would_be_found(self):
        # No header includes itself here, even indirectly: only the folders go round.
        files = {
            "lib/a/a.h": "",
            "lib/a/inner/inner.h": '#include "../a.h"\n',
            "pipeline/top.h": '#include <stdio.h>\n#include "lib/a/inner/inner.h"\n',
            "lib/a/a.c": '#include "a.h"\n',
        }
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            for name, text in files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_text(text)
            self.assertEqual(find_circle(root), [])
            (root / "lib/a/a.c").write_text('#include "pipeline/top.h"\n')
            self.assertEqual(
                find_circle(root),
                [
                    "lib/a/a.c includes pipeline/top.h",
                    "lib/a/inner/inner.h includes lib/a/a.h",
                    "pipeline/top.h includes lib/a/inner/inner.h",
                ],
            )

    def test_only_the_iterator_sees_the_whole_executor(self):
        whole = {Path("pipeline/exec/executor.h"), Path("pipeline/exec/iterator.h")}
        users = {file.name for file, header in includes(ROOT) if header in whole}
        self.assertEqual(users, {"executor.c", "iterator.h", "iterator.c", "await.c", "inspect.c"})


if __name__ == "__main__":
    tap.main()
