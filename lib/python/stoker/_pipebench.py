"""The program pipebench, which lies in this folder: as a command, and as the keeper of recipes."""

import contextlib
import json
import os
import re
import signal
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from stoker._dataset import Dataset, from_stages, plain
from stoker._errors import Error, warn

PROGRAM = os.path.join(os.path.dirname(__file__), "pipebench")

# Flags that take one value each time. The others take a list with commas.
REPEATED = ("field", "plugin")
# Switches that a recipe may turn on by itself, so that False needs a flag.
NEGATED = ("flip", "shuffle")
# A description of the pipeline does not hold these, so they would be lost. What to do instead:
NOT_DESCRIBED = {
    "seed": "give the Loader seed=...",
    "threads": "give the Loader threads=...",
    "device": "give the Loader device=...",
    "memory": "give the Loader memory_limit=...",
    "memory_limit": "give the Loader memory_limit=...",
    "prefetch": "call .prefetch(n) on the dataset",
    "seek_file": "seek_index=True keeps the index in memory",
}

URL = re.compile(r"(https?://)(?:[^/?]*@)?([^?]*)")

Path = str | os.PathLike[str]
Stage = dict[str, Any]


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
        paths: The source. It is opened twice, so it cannot be a pipe.
        recipe: Its name, such as "train" or "eval".
        like: A dataset, such as the training set, whose classes, fields and vocabulary hold for
            these files too.
        flags: Those of `pipebench describe`, with _ for -. A switch takes True or False, and a flag
            with several values a list or a tuple. `fields` is as in from_path().
    """
    sources = plain([paths] if isinstance(paths, str | os.PathLike) else paths, [])
    flags = {name: plain(value, []) for name, value in flags.items() if value is not None}
    if "-" in sources:
        raise Error("a recipe opens its source twice, so read a pipe with from_path()")
    inherits_fields = not flags.keys() & {"field", "fields"}
    named = {"fields": like._facts["named_fields"]} if like is not None and inherits_fields else {}
    words = ["--recipe", recipe, *_words(flags | named), "--", *sources]
    stages, remarks = _describe(words)
    stages = _reveal(stages, words)
    if inherits_fields:
        stages[0].pop("fields", None)
    if like is not None and "vocab" not in flags:
        _inherit_vocabulary(stages, like)
    dataset = from_stages(stages, [], like)
    # Other warnings are the source's, which it gives again unless `like` has settled them.
    for text in re.findall(r"(?m)^warning: (the \w+ recipe .*)", remarks):
        warn(text)
    return dataset


def _words(flags: Mapping[str, Any]) -> Iterator[str]:
    for key, value in flags.items():
        if key in NOT_DESCRIBED:
            raise TypeError(f"a recipe takes no {key}; {NOT_DESCRIBED[key]}")
        name = "field" if key == "fields" else key.replace("_", "-")
        texts = [str(each) for each in (value if isinstance(value, list) else [value])]
        if value is True:
            # Recipes shuffle unless they are told not to, so there is no flag for it.
            yield from [] if name == "shuffle" else [f"--{name}"]
        elif value is False:
            yield from [f"--no-{name}"] if name in NEGATED else []
        else:
            for text in texts if name in REPEATED else [",".join(texts)]:
                yield from (f"--{name}", text)


def _describe(words: list[str]) -> tuple[list[Stage], str]:
    """The stages, and what the program had to say."""
    import subprocess  # It is slow to import, and nothing else needs it.

    done = subprocess.run([PROGRAM, "describe", *words], capture_output=True, check=False)
    remarks = done.stderr.decode(errors="backslashreplace")
    remarks = re.sub(r"(?m)^pipebench: (error: )?|^Try 'pipebench .*", "", remarks).strip()
    if done.returncode != 0:
        raise Error(remarks or f"pipebench ended with the status {done.returncode}")
    return json.loads(done.stdout)["stages"], remarks


def _reveal(value: Any, given: list[str]) -> Any:
    """Puts back the passwords and queries of URLs, which a description leaves out."""
    if isinstance(value, dict):
        return {key: _reveal(item, given) for key, item in value.items()}
    if isinstance(value, list):
        return [_reveal(item, given) for item in value]
    if isinstance(value, str) and "://hidden~" in value and (hidden := URL.match(value)):
        for word in given:
            if (url := URL.match(word)) and url.groups() == hidden.groups():
                given.remove(word)  # Several may differ only in their queries.
                return word
    return value


def _inherit_vocabulary(stages: list[Stage], like: Dataset) -> None:
    """One that is built from other texts would give the words other numbers."""
    for stage in _tokenizing(stages):
        known = []
        with contextlib.suppress(Error):
            known = _tokenizing(json.loads(like.to_json())["stages"])
        if not known:
            raise Error(
                "`like` gives no vocabulary; pass the training set's from_recipe() as it is, or"
                " name a file with vocab=..."
            )
        stage["vocab"] = known[0]["vocab"]


def _tokenizing(stages: list[Stage]) -> list[Stage]:
    return [stage for stage in stages if stage["stage"] == "tokenize"]
