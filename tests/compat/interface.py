"""Describes the public interface as lines of text, each of which is a promise once released."""

import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# It compiles only beside MPI's own header, and declares nothing that is exported.
ADAPTER = "mpi.h"


def output(*command):
    return subprocess.check_output(list(map(str, command)), text=True)


def without_names(declaration):
    """A parameter may be renamed, and lines may break anywhere."""
    return (
        re.sub(r"(?<!\(\*)(?<=[ *])\w+(?=[,)])", "", " ".join(declaration.split()))
        .replace(" ,", ",")
        .replace(" )", ")")
    )


def public_code(include):
    headers = sorted((include / "stoker").glob("*.h"))
    return {
        path.name: re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL) for path in headers
    }


def declarations(texts):
    for header, code in texts.items():
        yield f"header {header}"
        for macro in re.findall(r"^#define (STK_\w+)", code, re.MULTILINE):
            yield f"macro {macro}"
        for found in re.findall(
            r"^(?:STK_API|static inline) (?:STK_USE )?([^;{]*)", code, re.MULTILINE
        ):
            yield f"function {without_names(found)}"
        for found in re.findall(r"^typedef ([^;{]*);", code, re.MULTILINE):
            yield f"typedef {without_names(found)}"


def layout(texts, include):
    """The compiler gives the values and the offsets."""
    texts = {name: code for name, code in texts.items() if name != ADAPTER}
    prints = []
    for code in texts.values():
        for body in re.findall(r"^enum \{(.*?)\}", code, re.MULTILINE | re.DOTALL):
            for name in re.findall(r"(?:^|,)\s*(\w+)", body):
                prints.append(f'printf("constant {name} = %lld\\n", (long long){name});')
        for struct, body in re.findall(
            r"^typedef struct (\w+) \{(.*?)^\}", code, re.MULTILINE | re.DOTALL
        ):
            for member in filter(str.strip, body.split(";")):
                name = re.search(r"\(\*(\w+)\)|(\w+)\s*$", member)
                offset = f"offsetof({struct}, {name[1] or name[2]})"
                prints.append(
                    f'printf("member {struct} at %zu: {without_names(member)}\\n", {offset});'
                )
    includes = [f"#include <stoker/{name}>" for name in texts]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.c")
        source.write_text(
            "\n".join([*includes, "#include <stdio.h>", "int main(void) {", *prints, "}"])
        )
        compiler = shlex.split(os.environ.get("CC", "cc"))
        output(*compiler, "-I", include, source, "-o", Path(folder, "probe"))
        return output(Path(folder, "probe")).splitlines()


def of_headers(include=ROOT / "include"):
    texts = public_code(include)
    return {*declarations(texts), *layout(texts, include)}


def of_library(path):
    soname = re.search(r"soname: \[(.*)\]", output("readelf", "--dynamic", path))[1]
    listing = output("nm", "--dynamic", "--defined-only", path).splitlines()
    return {f"symbol {soname} {line.split()[2]}" for line in listing if " T " in line}


def of_program(path, commands):
    """Each flag, whether it takes a value, and the words that it lists for that."""
    lines = set()
    for command in commands:
        flags = re.findall(
            r"^  (--?[\w-]+)(?: (\S+))?", output(path, command, "--help"), re.MULTILINE
        )
        for flag, value in flags:
            words = [word for word in value.split("|") if word[:1].islower()]
            for each in [*words, "VALUE" if value else ""]:
                lines.add(f"flag {Path(path).name} {command} {flag} {each}".strip())
    return lines


def of_json(name, value):
    if isinstance(value, dict):
        return {f"key {name}.{key}" for key in value}.union(
            *(of_json(f"{name}.{key}", inner) for key, inner in value.items())
        )
    return (
        set().union(*(of_json(name, item) for item in value)) if isinstance(value, list) else set()
    )
