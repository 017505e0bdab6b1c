"""Files that are written by hand, so that they can claim what no honest writer would."""

import struct

from harness import varint

ZSTD_BLOCK = 1 << 17
I64, BYTES = 2, 6  # Parquet's types
PLAIN, RLE, DICTIONARY = 0, 3, 8  # its encodings


def zstd_of(*parts, window_log=17):
    """One frame. A part is bytes, or a byte with the number of times that it is repeated."""
    blocks = []
    for part in parts:
        if isinstance(part, bytes):
            blocks.append((len(part) << 3, part))
        else:
            sizes = (min(left, ZSTD_BLOCK) for left in range(part[1], 0, -ZSTD_BLOCK))
            blocks += [(size << 3 | 2, part[0]) for size in sizes]
    body = b"".join(head.to_bytes(3, "little") + content for head, content in [*blocks, (1, b"")])
    return b"\x28\xb5\x2f\xfd\0" + bytes([window_log - 10 << 3]) + body


def tiff_of(tags, pixels=bytes(4)):
    """A grey image of 2x2 in one strip, but for `tags`. A tag may be (count, value)."""
    tags = {256: 2, 257: 2, 258: 8, 262: 1, 273: 8, 279: len(pixels)} | tags
    entries = (
        struct.pack("<HHII", tag, 4, *(value if isinstance(value, tuple) else (1, value)))
        for tag, value in sorted(tags.items())
    )
    directory = struct.pack("<H", len(tags)) + b"".join(entries) + bytes(4)
    return b"II*\0" + struct.pack("<I", 8 + len(pixels)) + pixels + directory


def thrift(value):
    """The compact protocol's type and bytes. A dictionary is a struct, by the ids of its fields."""
    if isinstance(value, int):
        return 5 if value < 1 << 31 else 6, varint(2 * value)
    if isinstance(value, bytes):
        return 8, varint(len(value)) + value
    if isinstance(value, tuple):
        return value
    if isinstance(value, list):
        items = [thrift(item) for item in value]
        head = bytes([0xF0 | items[0][0]]) + varint(len(items))
        return 9, head + b"".join(content for _, content in items)
    fields = ((number, *thrift(item)) for number, item in value.items())
    return 12, b"".join(bytes([kind]) + varint(2 * n) + body for n, kind, body in fields) + b"\0"


def page_of(values, body, encoding=PLAIN, unpacked=None):
    header = {1: 0, 2: unpacked or len(body), 3: len(body), 5: {1: values, 2: encoding, 3: RLE}}
    return thrift(header)[1] + body


def dictionary_of(values, body):
    return thrift({1: 2, 2: len(body), 3: len(body), 7: {1: values, 2: PLAIN}})[1] + body


def constant_pages(rows):
    """So many times the number 0, in a few bytes."""
    run = b"\1" + varint(2 * rows) + b"\0"
    return dictionary_of(1, bytes(8)) + page_of(rows, run, DICTIONARY)


def parquet_of(columns, rows=1, groups=1, codec=0, footer=None):
    """`columns` gives the type and the pages for each name. All row groups share those pages."""
    content, chunks, schema = b"PAR1", [], [{4: b"schema", 5: len(columns)}]
    for name, (kind, pages) in columns.items():
        schema.append({1: kind, 3: 0, 4: name.encode()} | ({6: 0} if kind == BYTES else {}))
        size = len(pages)
        chunks.append({3: {2: [PLAIN], 4: codec, 5: rows, 6: size, 7: size, 9: len(content)}})
        content += pages
    whole = {2: schema, 3: rows * groups, 4: [{1: chunks, 3: rows}] * groups} | (footer or {})
    tail = thrift(whole)[1]
    return content + tail + struct.pack("<I", len(tail)) + b"PAR1"
