"""The docs' links lead somewhere, their C compiles, and the reference names every function."""

import re
import shutil
import subprocess
import unittest
from pathlib import Path

import tap

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# What a fragment may use without declaring it.
SURROUNDINGS = """
#include <stdio.h>
#include <stdlib.h>
#include <stoker/stoker.h>
#include <stoker/predict.h>
#include <stoker/ranks.h>
stk_dataset *dataset, *ds, *data, *train;
stk_iter *iter;
stk_batch *batch;
stk_net *net;
stk_trainer *trainer;
stk_error *error;
stk_status status;
extern const float mean[3], deviation[3];
int rank, ranks, world_size, gpu;
void *stream;
FILE *file;
void train_step(const stk_tensor *images, const stk_tensor *labels, int64_t rows);
void queue_step(const void *images, void *stream);
int fragment(void) {
"""


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def c_blocks():
    for page in PAGES:
        for code in re.findall(r"^```c\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
            yield page, code


class Docs(unittest.TestCase):
    def test_links_lead_somewhere(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(f"{page.name} links to {path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists() and (not anchor or anchor in anchors(target)))

    def test_the_readme_lists_every_page(self):
        for page in PAGES[1:]:
            self.assertIn(f"(docs/{page.name})", PAGES[0].read_text())

    def compile_examples(self, with_mpi):
        strict = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-Wno-unused", "-fsyntax-only"]
        compiler = ["mpicc", "-include", "stoker/mpi.h"] if with_mpi else ["cc"]
        command = [*compiler, *strict, "-I", ROOT / "include", "-xc", "-"]
        blocks = [(page, code) for page, code in c_blocks() if ("MPI_" in code) == with_mpi]
        self.assertTrue(blocks)
        for page, code in blocks:
            text = code if "#include" in code else SURROUNDINGS + code + "return 0; }"
            result = subprocess.run(
                command, input=text, capture_output=True, text=True, check=False
            )
            with self.subTest(page.name):
                self.assertEqual(result.returncode, 0, result.stderr)

    def test_c_examples_compile(self):
        self.compile_examples(with_mpi=False)

    @unittest.skipUnless(shutil.which("mpicc"), "MPI is not installed")
    def test_mpi_examples_compile(self):
        self.compile_examples(with_mpi=True)

    def test_the_reference_names_every_function(self):
        code = "".join(header.read_text() for header in (ROOT / "include/stoker").glob("*.h"))
        declared = re.findall(r"^(?:STK_API|static inline) [^(;]*?(stk_\w+)\(", code, re.MULTILINE)
        listed = re.findall(r"`(stk_\w+)`", (ROOT / "docs/api.md").read_text())
        self.assertEqual(set(listed), set(declared))


if __name__ == "__main__":
    tap.main()
