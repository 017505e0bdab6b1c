"""The rules of docs/design.md that can be checked on the tree and on the shared library."""

import os
import re
import subprocess
import unittest
from pathlib import Path

import tap

ROOT = Path(__file__).resolve().parents[2]
HEADERS = sorted((ROOT / "include/stoker").glob("*.h"))

# What each folder may include, besides the public headers.
ALLOWED = {
    "lib/base": ("lib/base/",),
    "lib/device": ("lib/",),
    "kernels": ("kernels/", "lib/base/"),
    "pipeline": ("pipeline/", "kernels/", "lib/"),
    "examples": (),
    "bench/cli": ("bench/",),
    "bench/pipebench": ("bench/",),
}


def symbols(which):
    listing = subprocess.check_output(["nm", "-D", which, os.environ["LIBSTOKER"]], text=True)
    return {line.split()[-1].split("@")[0] for line in listing.splitlines()}


def code_of(folder):
    for path in sorted((ROOT / folder).rglob("*")):
        if path.suffix in (".c", ".h", ".cu", ".cuh"):
            yield path, re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)


class Structure(unittest.TestCase):
    def test_dependencies_point_one_way(self):
        for folder, allowed in ALLOWED.items():
            self.assertTrue(list(code_of(folder)))
            for path, code in code_of(folder):
                for included in re.findall(r'#include "(.*)"', code):
                    self.assertTrue(included.startswith(allowed), f"{path} includes {included}")

    def test_the_library_never_prints_exits_or_aborts(self):
        # The CUDA runtime is linked in, so the library's imports would not tell.
        calls = r"\b(printf|puts|putchar|perror|exit|_exit|abort|assert) ?\(|\bstd(out|err)\b"
        for folder in ("lib", "kernels", "pipeline"):
            for path, code in code_of(folder):
                self.assertNotRegex(code.replace("format(printf", ""), calls, path)

    def test_exports_are_exactly_the_public_functions(self):
        declared = set()
        for _, code in code_of("include"):
            declared.update(re.findall(r"^STK_API [^(;]*?(\w+)\(", code, re.MULTILINE))
        self.assertEqual(symbols("--defined-only"), declared)

    def test_each_header_stands_alone_with_no_padding(self):
        strict = ["-Wall", "-Wextra", "-Wpedantic", "-Wpadded", "-Werror", "-fsyntax-only"]
        umbrella = (ROOT / "include/stoker/stoker.h").read_text()
        for compiler in (["cc", "-std=c99", "-xc"], ["c++", "-std=c++11", "-xc++"]):
            subprocess.run([*compiler, *strict, "-I", ROOT / "include", *HEADERS], check=True)
        for header in HEADERS:
            self.assertTrue(header.name == "stoker.h" or f"<stoker/{header.name}>" in umbrella)

    def test_links_in_the_docs_lead_somewhere(self):
        for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
            for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
                self.assertTrue((page.parent / target).exists(), f"{page} links to {target}")


if __name__ == "__main__":
    tap.main()
