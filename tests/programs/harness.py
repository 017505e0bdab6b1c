"""Runs the programs on files made for the purpose, and reads what they write."""

import ast
import io
import json
import math
import os
import random
import struct
import subprocess
import tarfile
import tempfile
import unittest
import zlib
from pathlib import Path

FORMATS = {"<f4": "f", "<f2": "e", "<i8": "q", "<i4": "i", "<u2": "H", "|u1": "B", "|b1": "?"}


PROGRAMS = (
    "PIPEBENCH",
    "STOKER_TRAIN",
    "MAKE_PHOTOS",
    "EXAMPLE_",
    "FAIL_EACH",
    "REMOTE_HOST",
    "SOAK",
    "LIST_INDEX",
)
BINARIES = {name: path for name, path in os.environ.items() if name.startswith(PROGRAMS)}


def emulate_programs(emulator, folder):
    """For a cross-build, each program's variable names a script that starts it."""
    for name, program in BINARIES.items():
        script = Path(folder, name)
        script.write_text(f'#!/bin/sh\nexec {emulator} "{program}" "$@"\n')
        script.chmod(0o755)
        os.environ[name] = str(script)


if "MESON_EXE_WRAPPER" in os.environ:
    SCRIPTS = tempfile.TemporaryDirectory()
    emulate_programs(os.environ["MESON_EXE_WRAPPER"], SCRIPTS.name)


def read_npy(path):
    """The shape and the flat values."""
    data = path.read_bytes()
    start = 10 + struct.unpack_from("<H", data, 8)[0]
    assert data.startswith(b"\x93NUMPY\x01\x00") and start % 64 == 0
    header = ast.literal_eval(data[10:start].decode())
    layout = f"<{math.prod(header['shape'])}{FORMATS[header['descr']]}"
    return header["shape"], list(struct.unpack(layout, data[start:]))


def npy_of(descr, shape, payload):
    header = repr({"descr": descr, "fortran_order": False, "shape": shape}).encode() + b"\n"
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + payload


def write_npy(path, descr, shape, payload):
    path.write_bytes(npy_of(descr, shape, payload))
    return path


def write_stripes(folder, name, count):
    """Noisy 8x8 images, striped across or down, and their classes. `name` also seeds them."""
    draw = random.Random(name)
    pixels = bytes(
        draw.randrange(100) + 150 * ((at // 8, at)[row % 2] // 2 % 2)
        for row in range(count)
        for at in range(64)
    )
    labels = struct.pack(f"<{count}q", *(row % 2 for row in range(count)))
    return (
        write_npy(folder / f"{name}.npy", "|u1", (count, 8, 8), pixels),
        write_npy(folder / f"{name}-classes.npy", "<i8", (count,), labels),
    )


def tar_of(members):
    """A content of None makes a folder."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in members:
            info = tarfile.TarInfo(name)
            info.type = tarfile.DIRTYPE if content is None else tarfile.REGTYPE
            info.size = len(content or b"")
            archive.addfile(info, io.BytesIO(content or b""))
    return buffer.getvalue()


def with_checksum(content):
    value = 0xFFFFFFFF
    for byte in content:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    value ^= 0xFFFFFFFF
    return content + struct.pack("<I", ((value >> 15 | value << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def nested(field, content):
    return bytes([field << 3 | 2]) + varint(len(content)) + content


def feature_of(value):
    if isinstance(value, bytes):
        return nested(1, nested(1, value))
    if isinstance(value, int):
        return nested(3, nested(1, varint(value)))
    return nested(2, nested(1, struct.pack(f"<{len(value)}f", *value)))


def tfrecord_of(examples):
    """Each is a dictionary of bytes, integers from 0, and lists of floats."""
    content = b""
    for example in examples:
        entries = (nested(1, key.encode()) + nested(2, feature_of(example[key])) for key in example)
        record = nested(1, b"".join(nested(1, entry) for entry in entries))
        content += with_checksum(struct.pack("<Q", len(record))) + with_checksum(record)
    return content


def grey_png(rows):
    def chunk(kind, body):
        checksum = struct.pack(">I", zlib.crc32(kind + body))
        return struct.pack(">I", len(body)) + kind + body + checksum

    header = struct.pack(">IIBBBBB", len(rows[0]), len(rows), 8, 0, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + bytes(row) for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    )


class ProgramTest(unittest.TestCase):
    def setUp(self):
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)

    def photos(self, count):
        """Photo 0 has an EXIF rotation; even ones are cats and odd ones dogs."""
        root = self.folder / "photos"
        paths = [root / ("cat", "dog")[index % 2] / f"{index:03}.jpg" for index in range(count)]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([os.environ["MAKE_PHOTOS"], *paths], check=True)
        return root

    def need_png(self):
        probe = self.folder / "probe/class/black.png"
        probe.parent.mkdir(parents=True)
        probe.write_bytes(grey_png([[0]]))
        command = [os.environ["PIPEBENCH"], "check", probe.parents[1]]
        if b"no PNG decoder" in subprocess.run(command, capture_output=True, check=False).stderr:
            self.skipTest("this build has no libpng")

    def text_file(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def call(self, *arguments, status=0, program="PIPEBENCH", **options):
        command = [os.environ[program], *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        self.assertEqual(result.returncode, status, result.stderr or result.stdout)
        # A sanitizer exits with 1 too.
        self.assertNotIn("Sanitizer", result.stderr)
        return result

    def json(self, *arguments, **options):
        return json.loads(self.call(*arguments, "--json", **options).stdout)

    def dump(self, *arguments):
        """For each field, the shape and the values of each batch."""
        output = Path(tempfile.mkdtemp(dir=self.folder))
        self.call("dump", *arguments, "-o", output)
        fields = {}
        for path in sorted(output.iterdir()):
            name, number = path.stem.rsplit("_", 1)
            self.assertEqual(number, f"{len(fields.setdefault(name, [])):06}")
            fields[name].append(read_npy(path))
        return fields
