#!/usr/bin/env python3
"""Compare the stage `bpe` with `tiktoken` and `tokenizers` 1.0 on GPT-2's vocabulary.

The contenders take turns on one thread. Each turn loads the tokenizer anew, so that no cache knows
the text, and then encodes every document once. Stoker's time includes reading and batching.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bpe_common as common
import stoker
import tiktoken
import tokenizers

# It encodes all documents, and gives the number of ids.
Pass = Callable[[], int]


def load_stoker(path: Path, table: Path) -> Pass:
    loader = common.batches_of_ids(stoker.from_path(table, format="text").select(["text"]), path)
    return lambda: sum(len(batch["tokens"]) for batch in loader)


def load_tiktoken(path: Path, documents: list[str]) -> Pass:
    byte_of = {spelled: byte for byte, spelled in common.byte_spellings().items()}
    vocab = common.read_json(path)["model"]["vocab"]
    special = {"<|endoftext|>": vocab.pop("<|endoftext|>")}
    ranks = {bytes(map(byte_of.__getitem__, token)): rank for token, rank in vocab.items()}
    peer = tiktoken.Encoding(
        "gpt2", pat_str=common.GPT2_PATTERN, mergeable_ranks=ranks, special_tokens=special
    )
    return lambda: sum(len(peer.encode_ordinary(text)) for text in documents)


def load_tokenizers(path: Path, documents: list[str]) -> Pass:
    peer = tokenizers.Tokenizer.from_file(path).compile()
    batches = [documents[at : at + 256] for at in range(0, len(documents), 256)]
    return lambda: sum(
        sum(map(len, peer.encode_batch(batch, add_special_tokens=False))) for batch in batches
    )


def measure(loaders: dict[str, Callable[[], Pass]], size: int, seconds: float) -> dict[str, object]:
    loading: dict[str, list[float]] = {name: [] for name in loaders}
    encoding: dict[str, list[float]] = {name: [] for name in loaders}
    counts: set[int] = set()
    deadline = time.monotonic() + seconds
    while not counts or time.monotonic() < deadline:
        for name, load in loaders.items():
            start = time.process_time()
            encode = load()
            loaded = time.process_time()
            counts.add(encode())
            encoding[name].append(time.process_time() - loaded)
            loading[name].append(loaded - start)
            del encode
    if len(counts) > 1:
        raise SystemExit(f"the contenders give different numbers of ids: {sorted(counts)}")
    ours = encoding["stoker"]
    result: dict[str, object] = {"bytes": size, "ids": counts.pop(), "rounds": len(ours)}
    for name, times in encoding.items():
        ratios = [theirs / own for theirs, own in zip(times, ours, strict=True)]
        result[name] = {
            "megabytes_per_cpu_second": round(size / 1e6 / statistics.median(times), 1),
            "stoker_is_faster_by": round(statistics.median(ratios), 2),
            "range_of_that": [round(min(ratios), 2), round(max(ratios), 2)],
            "loading_cpu_seconds": round(statistics.median(loading[name]), 3),
        }
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="real text, a document a line")
    parser.add_argument("--seconds", type=float, default=45)
    options = parser.parse_args()
    tokenizers.set_max_threads(1)
    documents = common.read_documents(options.files)
    path = common.download(common.GPT2)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "documents.txt")
        table.write_text("".join(f"__label__0 {text}\n" for text in documents))
        loaders: dict[str, Callable[[], Pass]] = {
            "stoker": lambda: load_stoker(path, table),
            "tiktoken": lambda: load_tiktoken(path, documents),
            "tokenizers": lambda: load_tokenizers(path, documents),
        }
        size = sum(len(text.encode()) for text in documents)
        print(json.dumps(measure(loaders, size, options.seconds), indent=2))


if __name__ == "__main__":
    main()
