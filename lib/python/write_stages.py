"""Writes a Python function for each entry of the library's registry, and its type stub.

usage: write_stages.py EXTENSION FOLDER

The extension has just been built, and lists the registry. So a new stage needs no Python.
"""

import importlib.util
import json
import keyword
import sys
import textwrap
from pathlib import Path
from typing import Any

Entry = dict[str, Any]

TYPES = {
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "text": "Text",
    "texts": "Text | Iterable[Text]",
    "numbers": "float | Iterable[float]",
    "pipeline": "Dataset",
    "pipelines": "Iterable[Dataset]",
}
# A stage's later options must be named, so that new ones can go among them.
LEADING_PARAMETERS = 3
# As PyTorch and the programs' flags spell them.
RENAMED = {"stddev": "std"}
# Not a parameter in pipeline files, since it is a dataset that has been opened.
LIKE = {
    "name": "like",
    "type": "pipeline",
    "required": False,
    "default": None,
    "help": "A dataset, such as the training set, whose classes and columns these files must have",
}

HEAD = '''"""Written by write_stages.py from the library's registry."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

{imports}

Text: TypeAlias = str | os.PathLike[str]
'''
STAGES_HEAD = (
    HEAD.format(imports="if TYPE_CHECKING:\n    from stoker._dataset import Dataset")
    + """

class Stages:
    def apply(self, stage: str, /, **parameters: Any) -> Dataset: ...
"""
)
SOURCES_HEAD = HEAD.format(imports="from stoker._dataset import Dataset, start")


def python_name(name: str) -> str:
    return name + "_" if keyword.iskeyword(name) else RENAMED.get(name, name)


def declaration(parameter: Entry, may_be_left_out: bool) -> str:
    kind = TYPES.get(parameter["type"], "Any")
    if "choices" in parameter:
        kind = f"Literal[{', '.join(map(repr, parameter['choices']))}]"
        # NumPy's and PyTorch's types are understood too.
        kind += " | Any" if "f32" in parameter["choices"] else ""
    text = f"{python_name(parameter['name'])}: {kind}"
    if not may_be_left_out:
        return text
    default = parameter["default"]
    if parameter["type"] == "number" and isinstance(default, str):
        return f"{text} = float({default!r})"
    return f"{text} | None = None" if default is None else f"{text} = {default!r}"


def docstring(entry: Entry, parameters: list[Entry]) -> str:
    lines = [entry["help"].removesuffix(".") + "."] + (["", "Args:"] if parameters else [])
    for parameter in parameters:
        text = f"{python_name(parameter['name'])}: {parameter['help'].removesuffix('.')}."
        lines += textwrap.wrap(text, 88, initial_indent=" " * 4, subsequent_indent=" " * 8)
    text = "\n".join(lines).replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    return f'"""{text}\n"""'


def function(entry: Entry, name: str, is_stub: bool) -> str:
    parameters = entry["parameters"] + ([LIKE] if entry["name"] == "files" else [])
    # The order is that of C, so whatever stands before a required parameter must be given too.
    required = max((n + 1 for n, each in enumerate(parameters) if each["required"]), default=0)
    declared = [declaration(each, n >= required) for n, each in enumerate(parameters)]
    positional = max(required, 0 if entry["source"] else LEADING_PARAMETERS)
    if positional < len(parameters):
        declared.insert(positional, "*")
    passed = ", ".join(f"{each['name']!r}: {python_name(each['name'])}" for each in parameters)
    call = (
        f"return {'start' if entry['source'] else 'self.apply'}({entry['name']!r}, **{{{passed}}})"
    )
    body = docstring(entry, parameters) + ("" if is_stub else "\n" + call)
    signature = ", ".join(declared if entry["source"] else ["self", *declared])
    return f"\ndef {name}({signature}) -> Dataset:\n{textwrap.indent(body, ' ' * 4)}\n"


def source_name(entry: Entry) -> str:
    joins_datasets = any(each["type"].startswith("pipeline") for each in entry["parameters"])
    return str(entry["name"] if joins_datasets else "from_" + entry["name"])


def read_registry(extension: str) -> list[Entry]:
    spec = importlib.util.spec_from_file_location("_native", extension)
    assert spec
    return list(json.loads(importlib.util.module_from_spec(spec).stages())["stages"])


def main() -> None:
    entries, folder = read_registry(sys.argv[1]), Path(sys.argv[2])
    sources = {source_name(entry): entry for entry in entries if entry["source"]}
    stages = {python_name(entry["name"]): entry for entry in entries if not entry["source"]}
    for suffix, is_stub in ((".py", False), (".pyi", True)):
        methods = "".join(function(entry, name, is_stub) for name, entry in stages.items())
        (folder / f"_stages{suffix}").write_text(STAGES_HEAD + textwrap.indent(methods, " " * 4))
        functions = "".join(function(entry, name, is_stub) for name, entry in sources.items())
        (folder / f"_sources{suffix}").write_text(
            f"{SOURCES_HEAD}\n__all__ = {list(sources)!r}\n{functions}"
        )


if __name__ == "__main__":
    main()
