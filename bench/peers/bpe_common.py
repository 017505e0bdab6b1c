"""What bpe_ids.py and bpe_speed.py share. Put build/lib/python on PYTHONPATH for both."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import stoker
from huggingface_hub import hf_hub_download

GPT2 = "openai-community/gpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def download(model: str) -> Path:
    return Path(hf_hub_download(model, "tokenizer.json"))


def read_json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))


def byte_spellings() -> dict[int, str]:
    """The character that stands for each byte in a vocabulary."""
    printing = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printing]
    moved = {byte: chr(256 + place) for place, byte in enumerate(others)}
    return {byte: chr(byte) for byte in printing} | moved


def read_documents(paths: Iterable[Path]) -> list[str]:
    """A document for each line, without a label before a tab."""
    lines = (line for path in paths for line in path.read_text(errors="replace").split("\n"))
    return [text for line in lines if (text := line.split("\t")[-1].strip())]


def batches_of_ids(texts: Any, tokenizer: Path, plain_specials: bool = False) -> Any:
    """A loader that works on the calling thread."""
    ids = texts.bpe("text", str(tokenizer), plain_specials=plain_specials)
    return stoker.Loader(ids.ragged(["tokens"], "offsets").batch(256), threads=0, framework="numpy")
