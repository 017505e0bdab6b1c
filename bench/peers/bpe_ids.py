#!/usr/bin/env python3
"""Compare the ids of the stage `bpe` with those of Hugging Face `tokenizers` 1.0. All must agree.

It downloads three tokenizers, and edits them into the styles of Llama 3, Qwen 2 and others. The
texts are seeded random Unicode, long runs, and the lines of the files that it is given.
"""

import argparse
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import bpe_common as common
import stoker
import tokenizers

Json = dict[str, Any]
WORD = r"[^\r\n\p{L}\p{N}]?"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
ENDING = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
O200K_PATTERN = (
    rf"{WORD}{UPPER}*{LOWER}+{ENDING}|{WORD}{UPPER}+{LOWER}*{ENDING}|\p{{N}}{{1,3}}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
FRAGMENTS = [
    *" \t\n\r\x0b\x00\x04\x1c\x85\xa0\u180e\u2028\u3000'.,!_-/<>09sStTdm\u017f\u212a\xb2\u0663",
    *"e\u0301\u0323\u0328\xe9\u1112\u1161\u11ab\u11a7\uac00\u212b\u0958\u4e2d\u200d\U0001f600",
    *[" ", "  ", "\r\n", " the", "ing", "Hello", " WORLD", "'s", "'LL", "'re", "'Ve", "12345"],
    *["<|endoftext|>", "<|im_start|>", "<mask>", "</s>", "<s>", "<|end", "<a>", "<b>", "ab", "abc"],
]
# The marks and the characters that compose, of Unicode 16 and 17; see docs/tokenizer.md.
NEWER_THAN_NFC = [
    *[(0x897, 0x897), (0x1ACF, 0x1AEB), (0x105C9, 0x105E4), (0x10D69, 0x10D6D)],
    *[(0x10EFA, 0x10EFB), (0x11382, 0x113D0), (0x1611E, 0x1612F), (0x16D63, 0x16D6A)],
    *[(0x1E5EE, 0x1E5EF), (0x1E6E3, 0x1E6F5)],
]
SCALARS = [code for code in range(0x110000) if not 0xD800 <= code < 0xE000]


def split_by(*patterns: str, behavior: str = "Isolated", invert: bool = False) -> Json:
    steps: list[Json] = [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert}
        for pattern in patterns
    ]
    last = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": True,
        "use_regex": False,
    }
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [*steps, last]}}


def with_added(base: Json, tokens: dict[str, str]) -> Json:
    """`tokens` gives the flags of each, by name."""
    flags = ["special", "single_word", "lstrip", "rstrip", "normalized"]
    entries = [
        {"id": 60000 + place, "content": content} | {flag: flag in chosen for flag in flags}
        for place, (content, chosen) in enumerate(tokens.items())
    ]
    return base | {"added_tokens": base["added_tokens"] + entries}


def revealing(base: Json) -> Json:
    """A model in which any byte merges with a few before it, so that most cuts show in the ids."""
    spelled = common.byte_spellings()
    merges = [[spelled[left], right] for left in b"a1!' \n" for right in spelled.values()]
    tokens = [*spelled.values(), *map("".join, merges)]
    vocab = {token: place for place, token in enumerate(tokens)}
    return base | {"added_tokens": [], "model": base["model"] | {"vocab": vocab, "merges": merges}}


def variants() -> Iterator[tuple[str, Json]]:
    names = [common.GPT2, common.SMOLLM2, "FacebookAI/roberta-base"]
    gpt2, smollm2, roberta = files = [common.read_json(common.download(name)) for name in names]
    yield from zip(names, files, strict=True)
    # Without its later merges, the model has tokens that only ignore_merges reaches.
    pairs = [merge.split(" ") for merge in gpt2["model"]["merges"][:30000]]
    whole = {"model": gpt2["model"] | {"merges": pairs, "ignore_merges": True}}
    yield "Llama 3 style", gpt2 | whole | split_by(common.LLAMA3_PATTERN)
    nfc = {"normalizer": {"type": "NFC"}}
    yield "Qwen 2 style", gpt2 | nfc | split_by(common.LLAMA3_PATTERN.replace("{1,3}", ""))
    yield "Phi 4 style", gpt2 | split_by(common.LLAMA3_PATTERN, behavior="Removed", invert=True)
    yield "GPT-4o style", gpt2 | split_by(O200K_PATTERN)
    yield "several patterns", gpt2 | split_by(r"\p{N}{1,3}", "[\u4e00-\u9fa5]+", r" ?\p{L}+|\p{P}*")
    yield "no pattern", gpt2 | split_by()
    prefix = {"pre_tokenizer": roberta["pre_tokenizer"] | {"add_prefix_space": True}}
    yield "prefix space", roberta | prefix
    runs = [{"type": "Digits", "individual_digits": False}, gpt2["pre_tokenizer"]]
    yield "runs of digits", gpt2 | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": runs}}
    added = {"<a>": "lstrip rstrip special", "<b>": "rstrip normalized", "  ": "normalized"}
    added |= {"<|end": "", "e\u0301": "normalized", "\n\n": "", "the": "lstrip"}
    yield "added tokens", with_added(smollm2 | nfc, added)
    words = {"abc": "single_word", "ab": "", "ing": "single_word normalized", "Hello": "special"}
    yield "single words", with_added(gpt2, words)


def random_texts(draws: random.Random, count: int, codes: list[int]) -> list[str]:
    def part(rare: float) -> str:
        if draws.random() >= rare:
            return draws.choice(FRAGMENTS)
        return chr(codes[draws.randrange(draws.choice([0x300, 0x3000, 0x20000, len(codes)]))])

    shares = [draws.choice([0, 0.1, 0.7]) for _ in range(count)]
    return ["".join(part(rare) for _ in range(draws.randrange(40))) for rare in shares]


def known_codes(file: Json) -> list[int]:
    """The characters on which the documentation promises the same ids."""
    if any(token["single_word"] for token in file["added_tokens"]):
        return [code for code in SCALARS if code < 0x500] * 1000
    if not file["normalizer"]:
        return SCALARS
    newer = {code for first, last in NEWER_THAN_NFC for code in range(first, last + 1)}
    return [code for code in SCALARS if code not in newer]


def compare(name: str, file: Json, texts: list[str], plain_specials: bool = False) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tokenizer.json")
        path.write_text(json.dumps(file))
        peer = tokenizers.Tokenizer.from_file(path).compile()
        source = stoker.from_sequence([{"text": text} for text in texts])
        ours = [
            batch["tokens"][start:end].tolist()
            for batch in common.batches_of_ids(source, path, plain_specials)
            for start, end in pairwise(batch["offsets"])
        ]
    theirs = peer.encode_batch(
        texts, add_special_tokens=False, encode_special_tokens=plain_specials
    )
    wrong = [text for text, a, b in zip(texts, ours, theirs, strict=True) if a != b.ids]
    name += ", plain specials" if plain_specials else ""
    print(f"{name:52} {sum(map(len, ours)):10,} ids, {len(wrong)} of {len(texts):,} texts differ")
    for text in sorted(wrong, key=len)[:3]:
        print(f"    {text[:200]!a}")
    return not wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="real text, a document a line")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=10000, help="random texts for each tokenizer")
    options = parser.parse_args()
    draws = random.Random(options.seed)
    fixed = common.read_documents(options.files)
    fixed += [run * 20000 + "x" for run in ["a", "ab", " ", " \n", "7", "\u4e2d", "\u0301\u0323"]]
    verdicts = []
    for name, file in variants():
        codes = known_codes(file)
        texts = random_texts(draws, options.count, codes)
        verdicts.append(compare(name, file, texts + fixed))
        verdicts.append(compare(name, file, texts, plain_specials=True))
        every = [f"a{c}1{c}!{c}\u0334" for c in map(chr, sorted(set(codes)))]
        lines = ["\n".join(every[at : at + 32]) for at in range(0, len(every), 32)]
        verdicts.append(compare(f"{name}, every character", revealing(file), texts + lines))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
