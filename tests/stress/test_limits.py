"""Input beyond each limit in docs/limits.md is refused, in little memory and processor time."""

import gzip
import http.server
import io
import itertools
import json
import os
import re
import resource
import struct
import subprocess
import threading
import unittest
import zipfile
import zlib
from contextlib import suppress
from urllib.parse import unquote

import tap
from forged import (
    BYTES,
    DICTIONARY,
    I64,
    constant_pages,
    dictionary_of,
    page_of,
    parquet_of,
    thrift,
    tiff_of,
    zstd_of,
)
from harness import ProgramTest, tar_of, write_npy
from servers import HOST, environment, free_port
from sources import CORPUS, LACKING

MIB = 1 << 20
GIB = 1 << 30
MEMORY = 640 * MIB
SECONDS = 10
DEEP = "[" * 1_000_000 + "]" * 1_000_000
MANY_OBJECTS = "[" + "{}," * 5_000_000 + "{}]"
TOO_MANY = "over 16777216 values, or 2097152 lists and objects"
ABSURD_JSON = (
    (DEEP, "maximum parsing depth"),
    (MANY_OBJECTS, TOO_MANY),
    ("[" + "0," * 17_000_000 + "0]", TOO_MANY),
)
TOKENIZER = json.loads((CORPUS / "bpe/gpt2").read_bytes().split(b"\0")[0])
NUMBER = {"x": (I64, page_of(1, bytes(8)))}


def set_caps():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


def gzip_of(*parts):
    """A part is bytes, or bytes with the number of times that they are repeated."""
    pairs = ((part, 1) if isinstance(part, bytes) else part for part in parts)
    return b"".join(gzip.compress(content, 1) * count for content, count in pairs)


def zip_of(name, content, claimed=None, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        archive.writestr(name, content)
        archive.getinfo(name).file_size = claimed or len(content)
    return buffer.getvalue()


def png_of(width, height, content):
    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(content), b"IEND")
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


class Limits(ProgramTest):
    def setUp(self):
        super().setUp()
        # Each further arena of malloc() would take 64 MiB of addresses.
        self.variables = environment(self.folder, f"http://{HOST}:{free_port()}") | {
            "MALLOC_ARENA_MAX": "1"
        }

    def file(self, name, content, size=None):
        """With `size`, a hole follows the content."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        os.truncate(path, size or path.stat().st_size)
        return path

    def run_capped(self, *arguments, program="PIPEBENCH"):
        flags = ["--threads", 1, "--device", "cpu"] + ["--steps", 1] * (program == "PIPEBENCH")
        flags += ["--batch", 1] * ("--pipeline" not in arguments)
        command = [str(word) for word in (os.environ[program], *arguments, *flags)]
        options = {"env": self.variables, "cwd": self.folder, "preexec_fn": set_caps}
        result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        if re.search(LACKING, result.stderr):
            self.skipTest(result.stderr.splitlines()[0])
        return result

    def refused(self, reason, *arguments, **options):
        result = self.run_capped(*arguments, **options)
        with self.subTest(reason):
            self.assertIn(result.returncode, (1, 2), result.stderr)
            self.assertRegex(result.stderr, reason)

    def accepted(self, *arguments):
        """So that the forged files are known to be refused only for what they claim."""
        result = self.run_capped(*arguments)
        self.assertEqual(result.returncode, 0, result.stderr)

    def pipeline(self, *stages):
        self.file("t.csv", "a,b,label\n1,2,0\n3,4,1\n")
        return "--pipeline", self.file(
            "p.json", json.dumps({"stoker_pipeline": 1, "stages": stages})
        )

    def test_pipeline_files(self):
        table, batch = {"stage": "files", "paths": "t.csv"}, {"stage": "batch", "size": 1}
        self.refused("up to 64 MiB", "--pipeline", self.file("p.json", "{", GIB))
        photos = {"stage": "files", "paths": str(self.image("pgm", "P2 1 1 255 0"))}
        flips = [{"stage": "decode_image"}, *[{"stage": "random_flip"}] * 100_000]
        self.refused("at most 2000 stages", *self.pipeline(photos, *flips, batch))
        self.refused(
            "up to 64 MiB", "--pipeline", self.file("p.json.gz", gzip_of(b"{", (b" " * MIB, 4096)))
        )
        for text, reason in ABSURD_JSON:
            self.refused(reason, "--pipeline", self.file("p.json", text))
        many = {"stage": "mix", "datasets": [[table]] * 3000, "weights": [1] * 3000}
        self.refused("at most 2000 stages", *self.pipeline(many, batch))
        nested = [table]
        for _ in range(65):
            nested = [{"stage": "mix", "weights": [1], "datasets": [nested]}]
        self.refused("64 deep", *self.pipeline(*nested, batch))
        self.refused(
            "at most 2000 stages",
            *self.pipeline(table, *[{"stage": "take", "count": 2}] * 100_000, batch),
        )
        self.refused(
            "more than 1048576 paths",
            *self.pipeline(table | {"paths": "{0..9999}-{0..9999}.csv"}, batch),
        )
        self.refused(
            "more than 1048576 paths",
            *self.pipeline(table | {"paths": ["{0..999999}.csv"] * 1000}, batch),
        )

    def test_named_fields(self):
        def tar(extension, content):
            return self.file("a.tar", tar_of([(f"0.{extension}", content)]))

        for text, reason in ABSURD_JSON:
            self.refused(reason, tar("json.gz", gzip_of(text.encode())), "--field", "x=json.0")
        bomb = gzip_of((b"a" * MIB, 4096))
        self.refused(
            "max_record_bytes is 16777216",
            tar("txt.gz", bomb),
            "--field",
            "x=txt",
            "--max-record-size",
            "16M",
        )
        claim = write_npy(self.folder / "row.npy", "<f4", (1 << 40,), bytes(8))
        self.refused(
            "takes 4398046511104 bytes, and max_record_bytes",
            tar("npy", claim.read_bytes()),
            "--field",
            "x=npy",
        )
        self.refused(
            "takes 4398046511104 bytes, and max_record_bytes",
            self.file("a.jsonl", '{"a": "row.npy"}'),
            "--field",
            "x=a:npy",
        )
        self.refused(
            "takes 4000000000000 bytes",
            tar("bin", bytes(8)),
            "--field",
            "x=bin:f32le[1000000,1000000]",
        )
        self.refused(
            "the columns are 0 to 1",
            self.file("a.csv", "1,2\n3,4\n"),
            "--field",
            "x=0..4000000000:f32",
        )
        many = itertools.chain(*(("--field", f"x{n}=0") for n in range(5000)))
        self.refused("at most 256 times", self.folder / "a.csv", *many)
        names = json.dumps({"tags": [f"tag{n}" for n in range(100_000)]})
        self.refused(
            "take over 16384 bytes", self.file("a.jsonl", names), "--field", "x=tags:multi"
        )

    def test_token_files(self):
        def index(sequences, documents, rest):
            self.file("a.bin", bytes(100))
            head = struct.pack("<9sQBQQ", b"MMIDIDX", 1, 4, sequences, documents)
            return self.file("a.idx", head + rest), "--pack", "fit", "--end-token", 1

        header = struct.pack("<256i", 20240520, 1, (1 << 31) - 1, *[0] * 253)
        self.refused("cut short", self.file("shard.bin", header + bytes(100)))
        self.refused("too short for the counts", *index(1 << 60, 2, bytes(28)))
        self.refused("too short for the counts", *index(1, 1 << 60, bytes(28)))
        long_document = index(1, 2, struct.pack("<i3q", (1 << 31) - 1, 0, 0, 1))
        self.refused("cut short", *long_document)
        self.file("a.bin", b"", (1 << 33) - 4)
        self.refused("8589934588 bytes, and max_record_bytes", *long_document)
        claim = write_npy(self.folder / "a.npy", "<u2", (1 << 60,), bytes(8))
        self.refused("cut short", claim, "--format", "tokens")

    def test_json_lines(self):
        first = b'{"text": "a"}\n{"text": "'
        self.refused(":2: .*longer than max_line_bytes", self.file("a.jsonl", first, 100 * MIB))
        self.refused(
            ":2: .*longer than max_line_bytes",
            self.file("a.jsonl.gz", gzip_of(first, (b"a" * MIB, 4096))),
        )
        self.refused(
            "not a string, a number or a flat list",
            self.file("a.jsonl", f'{{"a": {DEEP}}}'),
            "--field",
            "x=a:f32",
        )

    def test_zstd(self):
        line = b'{"text": "a"}\n'
        self.refused(
            "longer than max_line_bytes",
            self.file("a.jsonl.zst", zstd_of(b'{"text": "', (b"a", 64 * GIB))),
        )
        self.refused(
            "requires too much memory", self.file("a.jsonl.zst", zstd_of(line, window_log=31))
        )
        self.refused("longer than the limit", self.file("a.csv.zst", zstd_of((b"1", 64 * GIB))))

    def with_tokenizer(self, content, text="ab", size=None):
        content = json.dumps(TOKENIZER | content) if isinstance(content, dict) else content
        texts = self.file("a.jsonl", json.dumps({"text": text}))
        tokenizer = self.file("tokenizer.json", content, size)
        return texts, "--tokenizer", tokenizer, "--end-token", 0

    def test_tokenizers(self):
        self.refused("may have 128 MiB", *self.with_tokenizer("{", size=GIB))
        self.refused("may have 128 MiB", *self.with_tokenizer(gzip_of(b"{", (b" " * MIB, 4096))))
        for text, reason in ABSURD_JSON:
            self.refused(reason, *self.with_tokenizer(text))
        self.refused(
            "from 0 to 16777215",
            *self.with_tokenizer({"model": {"vocab": {"a": 1 << 24}, "merges": []}}),
        )
        self.refused(
            "1 to 1024 bytes", *self.with_tokenizer({"added_tokens": [{"content": "a" * 1025}]})
        )
        steps = {"type": "Sequence", "pretokenizers": [{"type": "Digits"}] * 100_000}
        self.refused("16 pre-tokenizers", *self.with_tokenizer({"pre_tokenizer": steps}))

    def test_patterns(self):
        def split(pattern, text="ab"):
            steps = [{"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}]
            steps += [{"type": "ByteLevel", "add_prefix_space": False}]
            sequence = {"type": "Sequence", "pretokenizers": steps}
            return self.with_tokenizer({"pre_tokenizer": sequence}, text)

        self.refused("too deeply nested", *split("(" * 100_000 + ")" * 100_000))
        self.refused("too large", *split("((ab){9999}){9999}"))
        self.refused("match limit", *split("(a+)+[bc]", "a" * 100))
        self.refused("heap limit", *split("(a|b)*[cd]", "a" * 10_000_000))

    def parquet(self, *arguments, **options):
        return self.file("a.parquet", parquet_of(*arguments, **options))

    def test_parquet_footers(self):
        self.accepted(self.parquet(NUMBER))
        with self.file("a.parquet", b"PAR1\x15", GIB).open("ab") as file:
            file.write(struct.pack("<I", 257 * MIB) + b"PAR1")
        self.refused("over 256 MiB", self.folder / "a.parquet")
        self.refused("over 64 levels", self.parquet(NUMBER, footer={2: [{4: b"a", 5: 1}] * 1000}))
        self.refused("footer is damaged", self.parquet(NUMBER, footer={9: (12, b"\x1c" * MIB)}))
        self.refused(
            "footer is damaged", self.parquet(NUMBER, footer={4: (9, b"\xfc\xff\xff\xff\xff\x07")})
        )
        leaves = [{4: b"", 5: 1}, {4: b"a" * 1000, 5: 1 << 21}]
        head = b"\xfc\x82\x80\x80\x01" + b"".join(thrift(e)[1] for e in leaves)
        self.refused(
            "names take over 64 MiB",
            self.parquet(NUMBER, footer={2: (9, head + b"\x15\x04\0" * (1 << 21))}),
        )
        for text in (DEEP, MANY_OBJECTS):
            metadata = {5: [{1: b"huggingface", 2: text.encode()}]}
            self.refused("footer is damaged", self.parquet(NUMBER, footer=metadata))

    def test_parquet_pages(self):
        most = (1 << 31) - 1
        self.refused(
            "more than max_record_bytes", self.parquet({"x": (I64, constant_pages(most))}, most)
        )
        self.refused(
            "more values than its column has", self.parquet({"x": (I64, page_of(most, bytes(8)))})
        )
        packed = gzip_of(bytes(8))
        self.refused(
            "a size that it cannot have",
            self.parquet({"x": (I64, page_of(1, packed, unpacked=GIB - MIB))}, codec=2),
        )
        bomb = gzip_of((bytes(MIB), 4096))
        self.refused(
            "not valid gzip", self.parquet({"x": (I64, page_of(1, bomb, unpacked=8))}, codec=2)
        )
        pages = dictionary_of(most, bytes(8)) + page_of(1, b"\1\2\0", DICTIONARY)
        self.refused("dictionary is missing or damaged", self.parquet({"text": (BYTES, pages)}))
        constant = (I64, constant_pages(MIB))
        self.refused(
            "claims 10485760000 labels",
            self.parquet({"x": constant, "label": constant}, MIB, groups=10_000),
        )

    def coco(self, annotations, image=None):
        self.file("a.png", image or png_of(2000, 2000, bytes(2001 * 2000)))
        images = '"images": [{"id": 1, "file_name": "a.png"}]'
        return self.file("a.json", f'{{{images}, "annotations": [{annotations}]}}')

    def test_coco(self):
        def shape(segmentation, category=1):
            box = '"id": 1, "image_id": 1, "bbox": [0, 0, 1, 1]'
            return f'{{{box}, "category_id": {category}, "segmentation": {segmentation}}}'

        triangle = "[[0, 0, 2, 0, 0, 2]]"
        start = b'{"images": [{"id": 1, "file_name": "a.png"}], "annotations": [{"id": '
        self.refused(
            "longer than max_line_bytes", self.file("a.json.gz", gzip_of(start, (b"[" * MIB, 4096)))
        )
        fields = ("--field", "image=file_name", "--field", "mask=category_map")
        self.refused("is no coordinate", self.coco(shape(DEEP)), *fields)
        self.refused(
            "1e15 is no coordinate", self.coco(shape("[[0, 0, 1e15, 0, 0, 1e15]]")), *fields
        )
        self.refused(
            "a mask of 99999x99999",
            self.coco(shape('{"size": [99999, 99999], "counts": [0, 9999800001]}')),
            *fields,
        )
        self.refused("only 0 to 255", self.coco(shape(triangle, 256)), *fields)
        self.refused(
            "cannot fit in 68 bytes",
            self.coco(shape(triangle), png_of(30000, 30000, bytes(9))),
            *fields,
        )
        each = ("--field", "image=file_name", "--field", "masks=segmentation")
        self.refused(
            "masks take 1200000000 bytes", self.coco(",".join([shape(triangle)] * 300)), *each
        )

    def test_zip_and_npz(self):
        self.refused(
            "damaged header", self.file("a.zip", zip_of("a/0.png", bytes(99), claimed=1 << 40))
        )
        large = zip_of("a/0.png", os.urandom(2 * MIB), claimed=2 * GIB - 1)
        self.refused("max_record_bytes is", self.file("a.zip", large))
        self.refused(
            "data is damaged", self.file("a.zip", zip_of("a/0.png", bytes(64 * MIB), claimed=99))
        )
        end = struct.pack("<4sQHHII4Q", b"PK\6\6", 44, 45, 45, 0, 0, 1 << 40, 1 << 40, 46, 0)
        end += struct.pack("<4sIQI", b"PK\6\7", 0, 50, 1) + b"PK\5\6" + bytes(4) + b"\xff" * 12
        self.refused(
            "directory is damaged", self.file("a.zip", b"PK\3\4" + bytes(46) + end + bytes(2))
        )
        claim = write_npy(self.folder / "x.npy", "<f4", (1 << 40, 2), bytes(8)).read_bytes()
        self.refused("cut short", self.file("a.npz", zip_of("x.npy", claim)))
        self.refused("damaged header", self.file("a.npz", zip_of("x.npy", claim, claimed=1 << 43)))
        # A hole stands for the compressed bytes, of which Deflate needs one for each 1,032.
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        with (self.folder / "a.npz").open("wb") as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr("x.npy", claim, zipfile.ZIP_DEFLATED)
            member = archive.getinfo("x.npy")
            member.file_size, member.compress_size = 2 * memory, memory // 500
            archive.start_dir += member.compress_size
        self.refused("do not fit in this machine's memory", self.folder / "a.npz")

    def image(self, name, content):
        return self.file(f"{name}/a/0.{name}", content).parents[1]

    def test_tiff(self):
        self.accepted(self.image("tif", tiff_of({})))
        for tags, reason in (
            ({256: 1 << 20, 257: 1 << 20}, "the limit is max_pixels"),
            ({256: 16000, 257: 16000, 259: 8}, "pixels in only 102 bytes"),
            ({256: 1 << 25, 257: 1}, "no side may pass"),
            ({322: 1 << 20, 323: 1 << 20, 324: 8, 325: 4}, "absurd size"),
            ({277: 60000}, "60000 channels"),
            ({257: 1 << 31, 278: 1, 273: (1 << 31, 8), 279: (1 << 31, 8)}, "bad TIFF"),
            ({256: 1, 257: 1 << 24, 278: 1, 273: (1 << 24, 8), 279: (1 << 24, 8)}, "bad TIFF"),
        ):
            self.refused(reason, self.image("tif", tiff_of(tags)))

    def test_pnm_and_masks(self):
        self.refused("cannot fit", self.image("pgm", "P5 99999 99999 255 abcd"))
        self.refused("cannot fit", self.image("ppm", "P3 16000 16000 65535 1 2 3"))
        images = self.file("images/0.pgm", "P2 2 1 255 1 2").parent
        masks = self.file("masks/0.png", png_of(99999, 99999, bytes(9))).parent
        self.refused("its mask .* is 99999x99999", images, "--masks", masks)
        self.file("masks/0.png", png_of(2, 1, bytes(3)), 2 * GIB)
        self.refused("max_record_bytes is", images, "--masks", masks)

    def test_fitted_stages(self):
        self.file("w.csv", "a,b,label\n1,x,0\n3,y,1\n")
        table, batch = (
            {"stage": "files", "paths": "w.csv", "raw_cells": True},
            {"stage": "batch", "size": 1},
        )
        one_hot = {"stage": "one_hot", "field": "words", "categories": ["x"], "counts": [1 << 40]}
        self.refused("add up to the number of categories", *self.pipeline(table, one_hot, batch))

    @unittest.skipUnless(os.environ["STOKER_TRAIN"], "the engine is not built")
    def test_fitting(self):
        sparse = self.file("a.svm", "0 1:1 2000000000:1\n1 2:1\n")
        self.refused("the limit is 2097152", "fit", sparse, "--prepare", program="STOKER_TRAIN")

    @unittest.skipUnless(os.environ["STOKER_TRAIN"], "the engine is not built")
    def test_checkpoints_for_predicting(self):
        table = self.file("t.csv", "a,b,label\n" + "1,2,0\n3,4,1\n" * 4)
        fit = ("fit", table, "--prepare", "--epochs", 1, "--checkpoint", self.folder / "run")
        self.call(*fit, "--device", "cpu", program="STOKER_TRAIN")
        content = (self.folder / "run/model.safetensors").read_bytes()
        end = 8 + int.from_bytes(content[:8], "little")
        header = json.loads(content[8:end])
        # Without its version and checksum, a file may be edited.
        kept = {key: text for key, text in header["__metadata__"].items() if ".setting." in key}
        for entries, settings, reason in (
            ({"x": [[]] * 3_000_000}, {}, TOO_MANY),
            ({}, {"stoker.setting.fitted-features": MANY_OBJECTS}, TOO_MANY),
        ):
            text = json.dumps(header | entries | {"__metadata__": kept | settings}).encode()
            forged = self.file("a.safetensors", struct.pack("<Q", len(text)) + text + content[end:])
            self.refused(reason, "predict", table, "--weights", forged, program="STOKER_TRAIN")

    def serve(self, answer):
        """`answer` gives the pieces of the reply to a request's target."""

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                with suppress(OSError):
                    self.wfile.writelines(answer(self.path))

        server = http.server.ThreadingHTTPServer((HOST, 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.variables["AWS_ENDPOINT_URL"] = url = f"http://{HOST}:{server.server_port}"
        self.variables["AWS_MAX_ATTEMPTS"] = "1"
        return url

    def test_listings(self):
        ok, start = b"HTTP/1.0 200 OK\r\n\r\n", b"<ListBucketResult>"
        key = b"<Contents><Key>%s.jpg</Key></Contents>"
        more = b"<IsTruncated>true</IsTruncated><NextContinuationToken>%d</NextContinuationToken>"
        end = b"</ListBucketResult>"
        count = itertools.count()
        keys = b"".join(key % (b"%900d" % n) for n in range(1000))

        def deeper(target):
            prefix = unquote(target.partition("prefix=")[2]).encode()
            return [
                ok,
                start,
                b"<CommonPrefixes><Prefix>%s%s/</Prefix></CommonPrefixes>" % (prefix, b"a" * 9),
                end,
            ]

        for answer, reason in (
            (lambda _: itertools.chain([ok, start], itertools.repeat(keys)), "not a listing"),
            (lambda _: [ok, start, b"<a>" * MIB], "not a listing"),
            (lambda _: [ok, b'<!DOCTYPE a [<!ENTITY b "c">]>', start, end], "not a listing"),
            (lambda _: [ok, start, more % next(count), end], "pages never end"),
            (lambda _: [ok, start, keys, more % (next(count) % 2), end], "pages never end"),
            (deeper, "name too long"),
        ):
            self.serve(answer)
            self.refused(reason, "s3://data/")

    def test_replies(self):
        def forever(start, piece):
            return lambda _: itertools.chain([start], itertools.repeat(piece * 1000))

        def claim(size, content):
            head = b"HTTP/1.0 206 OK\r\nContent-Range: bytes 0-%d/%d\r\n\r\n" % (size - 1, size)
            return forever(head + content, b"a" * 100)

        for answer, reason in (
            (forever(b"HTTP/1.1 200 OK\r\n", b"Name: value\r\n"), "cannot read"),
            (forever(b"", b"HTTP/1.1 100 Continue\r\n\r\n"), "cannot read"),
            (forever(b"HTTP/1.0 403 No\r\n\r\n", b"<a>"), "answered 403"),
            (
                lambda _: [b"HTTP/1.0 302 Moved\r\nLocation: /again\r\n\r\n"],
                "redirects hit maximum",
            ),
            (claim(1 << 50, b'{"text": "'), "does not send the range"),
        ):
            self.refused(reason, self.serve(answer) + "/a.jsonl")
        url = self.serve(claim(1 << 50, b"\xff\xd8\xff"))
        self.refused(
            "max_record_bytes is", self.file("list.txt", f"{url}/a.jpg 0\n"), "--format", "list"
        )
        self.refused("max_record_bytes is", url + "/a.npy")

    def test_credentials_and_the_disk_cache(self):
        self.serve(lambda _: [b"HTTP/1.0 404 No\r\n\r\n"])
        source = "s3://data/a.tar"
        self.refused("1 MiB or more", source, "--disk-cache", self.folder, "--disk-cache-size", 1)
        del self.variables["AWS_ACCESS_KEY_ID"], self.variables["AWS_SECRET_ACCESS_KEY"]
        self.variables["AWS_CONFIG_FILE"] = str(self.file("config", "[default]\n", GIB))
        self.refused("over 16 MiB", source)
        self.file("deep", "[" * 16000)
        for setting, reason in (
            ("aws_session_token = " + "a" * MIB, "line 2 is neither"),
            ("credential_process = yes", "more than 16383 bytes"),
            ("credential_process = cat deep", "did not print JSON"),
        ):
            self.file("config", f"[default]\n{setting}\n")
            self.refused(reason, source)


if __name__ == "__main__":
    tap.main()
