"""Installs each peer into an environment of its own, so that none can break another."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


class Unavailable(Exception):
    """A contestant will not install or run. The text says why."""


@dataclass(frozen=True)
class Environment:
    module: str
    from_pypi: tuple[str, ...]
    # Only for native libraries that PyPI does not have.
    from_conda_forge: tuple[str, ...] = ()


ENVIRONMENTS = {
    "dali": Environment("nvidia.dali", ("nvidia-dali-cuda120", "numpy")),
    "tensorflow": Environment("tensorflow", ("tensorflow-cpu",)),
    "pytorch": Environment("timm", ("torch", "torchvision", "timm", "numpy")),
    "albumentations": Environment("albumentations", ("albumentations",)),
    "datasets": Environment("s3fs", ("datasets", "s3fs", "pillow")),
    "webdataset": Environment("webdataset", ("webdataset", "pillow")),
    "litdata": Environment("litdata", ("litdata", "pillow")),
    "spdl": Environment("spdl.io", ("spdl", "numpy"), ("ffmpeg",)),
    "ffcv": Environment(
        "ffcv",
        ("ffcv", "pillow"),
        (
            "libopencv=4.*=headless*",
            "py-opencv",
            "libjpeg-turbo",
            "pkg-config",
            "numba",
            "pytorch-cpu",
        ),
    ),
}


def has_module(python: Path, module: str) -> bool:
    probe = f"import importlib.util as u, sys; sys.exit(not u.find_spec({module!r}))"
    return (
        python.exists() and subprocess.call([python, "-c", probe], stderr=subprocess.DEVNULL) == 0
    )


def last_line(log: Path) -> str:
    """The last that names an error, if any does."""
    lines = log.read_text(errors="replace").strip().splitlines() or ["it printed nothing"]
    errors = [line for line in lines if "error" in line.lower() or "unknown" in line]
    return (errors or lines)[-1].strip(" |")


def install(name: str, folder: Path) -> Path:
    """Gives the environment's interpreter."""
    wanted, prefix = ENVIRONMENTS[name], folder / name
    python = prefix / "bin/python"
    if has_module(python, wanted.module):
        return python
    create = [sys.executable, "-m", "venv", str(prefix)]
    if wanted.from_conda_forge:
        if not shutil.which("micromamba"):
            raise Unavailable(
                "it needs libraries from conda-forge, and micromamba is not installed"
            )
        create = [
            "micromamba",
            "create",
            "-y",
            "-p",
            str(prefix),
            "-c",
            "conda-forge",
            "python=3.11",
            "pip",
        ]
        create += wanted.from_conda_forge
    variables = os.environ | {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
    }
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / f"{name}.log"
    print(f"Installing {name}; see {log}", file=sys.stderr)
    with log.open("w") as output:
        for command in (create, [str(python), "-m", "pip", "install", *wanted.from_pypi]):
            if subprocess.call(command, stdout=output, stderr=output, env=variables) != 0:
                raise Unavailable(f"it would not install: {last_line(log)}")
    return python


def interpreter(name: str, folder: Path) -> list[object]:
    """The start of a command that runs a script in the environment, which is installed first."""
    python = install(name, folder)
    if ENVIRONMENTS[name].from_conda_forge:
        return ["env", f"LD_LIBRARY_PATH={folder / name}/lib", python]
    return [python]
