"""Prints the folders of the C headers that the extension needs, or fails if there are none."""

import sys
import sysconfig
from pathlib import Path

import numpy

folder = Path(sysconfig.get_path("include"))
if sys.version_info < (3, 10) or not (folder / "Python.h").exists():  # noqa: UP036
    sys.exit("the package needs Python 3.10 or later, with its headers (Debian: python3-dev)")
print(folder, numpy.get_include(), sep="\n")
