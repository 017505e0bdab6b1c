"""Writes records as a Caffe LMDB, a WebDataset tar and a TFRecord file."""

import io
import struct
import tarfile
from collections.abc import Iterable
from pathlib import Path

import crc32c
import lmdb

Records = Iterable[tuple[bytes, int]]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def nested(field: int, content: bytes) -> bytes:
    return varint(field << 3 | 2) + varint(len(content)) + content


def write_lmdb(path: Path, records: Records) -> Path:
    with lmdb.open(str(path), map_size=1 << 36) as database, database.begin(write=True) as batch:
        for index, (image, label) in enumerate(records):
            datum = nested(4, image) + b"\x28" + varint(label) + b"\x38\x01"
            batch.put(b"%08d_photo.jpg" % index, datum)
    return path


def write_tar(path: Path, records: Records) -> Path:
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for index, (image, label) in enumerate(records):
            for extension, content in (("jpg", image), ("cls", b"%d" % label)):
                member = tarfile.TarInfo(f"{index:08}.{extension}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return path


def with_checksum(content: bytes) -> bytes:
    checksum = crc32c.crc32c(content)
    masked = ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF
    return content + struct.pack("<I", masked)


def write_tfrecord(path: Path, records: Records) -> Path:
    with path.open("wb") as file:
        for image, label in records:
            features = {
                b"image": nested(1, nested(1, image)),
                b"label": nested(3, nested(1, varint(label))),
            }
            entries = (nested(1, nested(1, key) + nested(2, v)) for key, v in features.items())
            example = nested(1, b"".join(entries))
            file.write(with_checksum(struct.pack("<Q", len(example))) + with_checksum(example))
    return path
