"""The program pipebench, which lies in this folder: as a command, and as the keeper of recipes."""

import os
import signal
import sys
from collections.abc import Iterable
from typing import Any

from stoker._dataset import Dataset, from_json
from stoker._errors import Error

PROGRAM = os.path.join(os.path.dirname(__file__), "pipebench")

Path = str | os.PathLike[str]


def main() -> None:
    # Python ignores these two, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(PROGRAM, ["pipebench", *sys.argv[1:]])


def from_recipe(
    paths: Path | Iterable[Path], recipe: str, *, like: Dataset | None = None, **flags: Any
) -> Dataset:
    """The batched dataset of `pipebench PATHS --recipe RECIPE`, as in
    from_recipe("photos", "train", batch=64, size=160).

    Args:
        paths: The source.
        recipe: Its name, such as "train" or "eval".
        like: A dataset, such as the training set, whose classes and columns these files must have.
        flags: Those of `pipebench describe`, with _ for -. True gives a flag with no value, a tuple
            is joined with commas, and a list repeats the flag.
    """
    import subprocess  # It is slow to import, and nothing else needs it.

    command = [PROGRAM, "describe", "--recipe", recipe]
    for name, given in flags.items():
        for value in given if isinstance(given, list) else [given]:
            if value is not None and value is not False:
                text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
                command += ["--" + name.replace("_", "-"), *([] if value is True else [text])]
    sources = [paths] if isinstance(paths, str | os.PathLike) else paths
    done = subprocess.run([*command, "--", *sources], capture_output=True, check=False)
    if done.returncode != 0:
        raise Error(done.stderr.decode(errors="backslashreplace").strip())
    return from_json(done.stdout.decode(), like=like)
