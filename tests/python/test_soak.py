"""Loaders are opened, abandoned and resumed for a long time, and must leave nothing behind.

STOKER_SOAK_SECONDS makes the soak longer, and STOKER_SOAK_PAUSE rests for so many seconds after
each loader, to spare a machine that is shared.
"""

import ctypes
import gc
import itertools
import os
import pickle
import random
import sys
import time
import warnings
import zlib
from collections import deque
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import stoker

CORPUS = Path(__file__).parents[1] / "fuzz/corpus"
SECONDS = int(os.environ.get("STOKER_SOAK_SECONDS", "2"))
PAUSE = float(os.environ.get("STOKER_SOAK_PAUSE", "0"))
REPORTS = 10 if SECONDS >= 10 else 1
KEPT_BATCHES = 40
# The lasting loaders keep a few spare slabs, as many as the load once called for.
HEAP_SLACK = 4 << 20
BLOCK_SLACK = 1000


class Usage(NamedTuple):
    heap: int
    blocks: int
    threads: int
    descriptors: int


class MallocInfo(ctypes.Structure):
    _fields_ = (("before", ctypes.c_size_t * 4), ("mapped", ctypes.c_size_t))
    _fields_ += (("between", ctypes.c_size_t * 2), ("used", ctypes.c_size_t))
    _fields_ += (("after", ctypes.c_size_t * 2),)


mallinfo2 = ctypes.CDLL(None).mallinfo2
mallinfo2.restype = MallocInfo


def measure():
    """The least of several looks, since the workers of a dropped loader take a moment to end."""
    looks = []
    for _ in range(5):
        gc.collect()
        time.sleep(0.05)
        heap = mallinfo2()
        counts = (len(os.listdir(f"/proc/self/{name}")) for name in ("task", "fd"))
        looks.append((heap.used + heap.mapped, sys.getallocatedblocks(), *counts))
    return Usage(*map(min, zip(*looks, strict=True)))


def digest_of(batch):
    return [zlib.crc32(np.ascontiguousarray(array)) for array in batch.values()]


def add_noise(sample, rng):
    if sample["data"][0] == 60:
        raise stoker.BadSample("it is the one")
    return {"data": sample["data"] + rng.random(3, np.float32)}


def break_down(sample):
    if sample["data"] == 7:
        raise KeyError(bytes(1000))
    return sample


def makers_of(photos):
    """Each opens its source anew."""
    folder = photos.parent
    numbers = np.arange(150, dtype=np.float32).reshape(50, 3)
    documents = [(np.arange(size, dtype="int32"),) for size in range(1, 30)]
    np.arange(401, dtype="<u2").tofile(folder / "tokens.bin")
    (folder / "texts.jsonl").write_text("".join(f'{{"text": "film {n}"}}\n' for n in range(30)))
    (folder / "tokenizer.json").write_bytes((CORPUS / "bpe/gpt2").read_bytes().split(b"\0")[0])
    rows = (f"{n if n % 7 else ''},{'xyz'[n % 3]},{n % 2}\n" for n in range(40))
    (folder / "table.csv").write_text("age,port,label\n" + "".join(rows))

    def table():
        raw = stoker.from_path(folder / "table.csv", raw_cells=True)
        return raw.apply_fitted(raw.fit())

    return [
        lambda: stoker.from_path(photos).shuffle().decode_random_crop("image", 96, 96),
        lambda: stoker.from_arrays(data=numbers.copy()).map(add_noise).on_bad_sample("skip"),
        lambda: stoker.from_sequence(range(60)).shuffle().filter(lambda each: each["data"] % 3),
        lambda: stoker.from_sequence(documents, ("tokens",)).pack(32, "fit", 99),
        lambda: stoker.from_path(folder / "tokens.bin", token_dtype="u16").token_rows(8).shuffle(),
        lambda: stoker.from_path(CORPUS / "parquet/gzip", fields=["x=x:f32"]).shuffle(),
        lambda: (
            stoker.from_path(folder / "texts.jsonl")
            .bpe("text", folder / "tokenizer.json")
            .pad_to_longest("tokens")
        ),
        table,
    ]


class Soak:
    def __init__(self, makers):
        self.makers = makers
        self.expected = [self.two_epochs(make) for make in makers]
        self.draws = random.Random(0)
        self.kept = deque()
        self.loaders = self.batches = 0

    @staticmethod
    def two_epochs(make):
        loader = stoker.Loader(make().batch(4), threads=0)
        return [[digest_of(batch) for batch in loader] for _ in range(2)]

    def open(self, dataset):
        self.loaders += 1
        time.sleep(PAUSE)
        threads = self.draws.choice((None, 0, 1, 2, 3))
        return stoker.Loader(dataset, threads=threads, trace=self.draws.random() < 0.05)

    def take(self, batches, expected):
        """Some batches outlive their loader, and must not change while they are kept."""
        for batch, digest in zip(batches, expected, strict=True):
            assert digest_of(batch) == digest
            self.batches += 1
            if self.draws.random() < 0.2:
                self.kept.append((batch, digest))
        self.drop_kept(KEPT_BATCHES)

    def drop_kept(self, left):
        while len(self.kept) > left:
            batch, digest = self.kept.popleft()
            assert digest_of(batch) == digest

    def read_in_parts(self, make, first_epoch, second_epoch):
        dataset = make().batch(4)
        stop = self.draws.randrange(1, len(first_epoch))
        first = self.open(dataset)
        self.take(itertools.islice(first, stop), first_epoch[:stop])
        state = pickle.loads(pickle.dumps(first.state_dict()))
        assert first.stats()["samples"] > 0
        ending = self.draws.choice(("closed", "dropped", "in a cycle"))
        if ending == "closed":
            first.close()
        elif ending == "in a cycle":
            first.itself = first
        del first
        second = self.open(dataset)
        second.load_state_dict(state)
        self.take(second, first_epoch[stop:])
        self.take(itertools.islice(second, stop), second_epoch[:stop])

    def fail(self):
        with pytest.raises(stoker.Error):
            stoker.from_path(CORPUS / "missing")
        failing = stoker.from_sequence(range(40)).map(break_down, outputs={"data": "i64"})
        with pytest.raises(KeyError):
            list(self.open(failing.batch(4)))

    def do_round(self, lasting, twin):
        for make, epochs in zip(self.makers, self.expected, strict=True):
            self.read_in_parts(make, *epochs)
        self.take(lasting, map(digest_of, twin))
        self.fail()

    def settle(self):
        self.drop_kept(0)
        return measure()


def test_a_soak_leaves_nothing_behind(photos, capsys):
    warnings.simplefilter("ignore", stoker.DataWarning)
    soak = Soak(makers_of(photos))
    # These two last for the whole run. Their queues follow the load, so they are kept short.
    pair = [stoker.Loader(soak.makers[0]().batch(4).prefetch(1), threads=n) for n in (2, 0)]
    for _ in range(5):
        soak.do_round(*pair)
    first, start = soak.settle(), time.monotonic()
    for report in range(1, REPORTS + 1):
        soak.do_round(*pair)
        while time.monotonic() - start < SECONDS * report / REPORTS:
            soak.do_round(*pair)
        now = soak.settle()
        with capsys.disabled():
            print(f"# {soak.loaders} loaders, {soak.batches} batches: {first} to {now}", flush=True)
        assert now.heap < first.heap + HEAP_SLACK
        assert now.blocks < first.blocks + BLOCK_SLACK
        assert now.threads <= first.threads
        assert now.descriptors <= first.descriptors
