"""The C extension, whose source is in ../native. Each handle is a capsule."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NewType, TypedDict

from stoker._cursor import Options

Dataset = NewType("Dataset", object)
Iterator = NewType("Iterator", object)
Batch = NewType("Batch", object)

# Name, dtype, shape, content and flags.
_Field = tuple[str, str, tuple[int, ...], int, int]
# Function, name, whether it is random, whether it takes strips, and fingerprint.
_Callback = tuple[Callable[[list[list[Any]]], object], str, bool, bool, int]

class Description(TypedDict):
    length: int
    batch_size: int
    sparse_columns: int
    is_sharded: bool
    fields: list[_Field]
    warnings: list[str]
    notes: list[str]
    columns: list[str]
    named_fields: list[str]

version: str

def stages() -> str: ...
def load_plugin(path: bytes, /) -> None: ...
def build(
    input: Dataset | None,
    text: bytes,
    is_path: bool,
    others: list[Dataset],
    like: Dataset | None,
    /,
) -> Dataset: ...
def from_arrays(
    fields: list[_Field], arrays: Sequence[Any], offsets: Sequence[Any], length: int, /
) -> Dataset: ...
def from_callback(fields: list[_Field], length: int, callback: _Callback, /) -> Dataset: ...
def add_callback(
    input: Dataset, inputs: list[str], outputs: list[_Field], callback: _Callback, /
) -> Dataset: ...
def for_rank(dataset: Dataset, rank: int, ranks: int, /) -> Dataset: ...
def samples(dataset: Dataset, /) -> Dataset: ...
def describe(dataset: Dataset, /) -> Description: ...
def classes(dataset: Dataset, /) -> list[str]: ...
def class_count(dataset: Dataset, /) -> int: ...
def fit(
    dataset: Dataset,
    steps: int,
    field: str,
    category_fields: tuple[str, ...] | None,
    target: str | None,
    fill: int,
    max_categories: int,
    /,
) -> tuple[str, list[str], list[str]]: ...
def load_fitted(json: str, /) -> tuple[str, list[str], list[str]]: ...
def build_vocab(dataset: Dataset, field: str, max_size: int, /) -> list[str]: ...
def to_json(dataset: Dataset, /) -> str: ...
def open_iterator(dataset: Dataset, options: Options, /) -> Iterator: ...
def next_batch(
    iterator: Iterator, stream: int | None, /
) -> dict[str, Any] | Literal[False] | None: ...
def save(iterator: Iterator, /) -> bytes: ...
def stats(iterator: Iterator, reset: bool, /) -> str: ...
def broken_promises(iterator: Iterator, /) -> tuple[str | None, str | None]: ...
def write_file(iterator: Iterator, path: bytes, title: str | None, /) -> None: ...
def close(iterator: Iterator, /) -> None: ...
def tune(
    dataset: Dataset,
    options: Options,
    step: Callable[[dict[str, Any]], object] | None,
    stream: int,
    batches: int,
    seconds: float,
    report: bytes,
    /,
) -> str: ...
def to_dlpack(batch: Batch, name: str, versioned: bool, /) -> object: ...
def use_on(batch: Batch, stream: int, /) -> None: ...
