"""Datasets. Their stages come from the library's registry, and go back to it as JSON."""

import contextlib
import json
import math
import os
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar

from stoker import _callbacks, _fields, _native
from stoker._callbacks import Callback, Columns, Function, Samples
from stoker._cursor import INLINE, Cursor, Options, Setup
from stoker._errors import Error, warn
from stoker._fields import Field
from stoker._fitted import FILLS, Fitted, Step, step_bits
from stoker._stages import Stages

PIPELINE_VERSION = 1
ENDLESS = -2  # STK_LENGTH_ENDLESS
LARGEST_JSON_INTEGER = 2**63 - 1
MOST_BAD_EXAMPLES = 1000
SIGNAL_SECONDS = 0.05

Result = TypeVar("Result")

_plugins: set[str] = set()


class Dataset(Stages):
    """A source and the stages after it. It never changes: each stage gives a new dataset."""

    def __init__(
        self,
        handle: "_native.Dataset",
        inputs: Iterable["Dataset"] = (),
        callback: Callback | None = None,
    ) -> None:
        """Use one of the sources, such as stoker.from_path()."""
        self._handle = handle
        self._facts = _native.describe(handle)
        self._callbacks: list[Callback] = [callback] if callback else []
        known = []
        for each in inputs:
            self._callbacks += each._callbacks
            known += each.warnings
        for text in self.warnings:
            if text not in known:
                warn(text)

    @property
    def fields(self) -> dict[str, Field]:
        """The type and shape of each part of one sample."""
        return _fields.from_library(self._facts["fields"])

    @property
    def classes(self) -> list[str] | None:
        """The names of the labels, or None if labels are numbers that are used as stored."""
        return _native.classes(self._handle) or None

    @property
    def class_count(self) -> int | None:
        """The outputs that a classifier needs, or None if that is not known."""
        return _native.class_count(self._handle) or None

    @property
    def columns(self) -> list[str]:
        """The names of the numbers in a table's `data`."""
        return list(self._facts["columns"])

    @property
    def sparse_columns(self) -> int:
        """The width of a file's sparse rows, or 0."""
        return self._facts["sparse_columns"]

    @property
    def notes(self) -> list[str]:
        """What the first source chose by itself."""
        return list(self._facts["notes"])

    @property
    def warnings(self) -> list[str]:
        """What may be wrong. Each was also given as a DataWarning."""
        return list(self._facts["warnings"])

    def __len__(self) -> int:
        """The number of samples, or of batches after batch(). A TypeError if it is not known."""
        length = self._facts["length"]
        if length < 0:
            reason = "it never ends" if length == ENDLESS else "it streams, or drops samples"
            raise TypeError(f"the dataset has no length, because {reason}")
        return length

    def __bool__(self) -> bool:
        return self._facts["length"] != 0

    def __repr__(self) -> str:
        return f"<stoker.Dataset: {self._summary()}>"

    def _summary(self) -> str:
        length, size = self._facts["length"], self._facts["batch_size"]
        count = "endless" if length == ENDLESS else "uncounted" if length < 0 else length
        fields = ", ".join(f"{name} {field!r}" for name, field in self.fields.items())
        return f"{count} {f'batches of {size}' if size else 'samples'} with {fields}"

    def __reduce__(self) -> tuple[Callable[[str], "Dataset"], tuple[str]]:
        return from_json, (self.to_json(),)

    def __deepcopy__(self, memo: object) -> "Dataset":
        return self

    def to_json(self) -> str:
        """The pipeline file, which pipebench runs. It cannot hold arrays or Python code."""
        return _native.to_json(self._handle)

    def apply(self, stage: str, /, **parameters: Any) -> "Dataset":
        """Adds a stage by its name in pipeline files."""
        others: list[Dataset] = []
        text = json.dumps(plain({"stage": stage, **parameters}, others)).encode()
        handles = [other._handle for other in others]
        return Dataset(_native.build(self._handle, text, False, handles, None), [self, *others])

    def build_vocab(self, field: str = "text", max_size: int = 30_000) -> list[str]:
        """Reads every sample, and gives the most frequent tokens, as tokenize() takes them."""
        try:
            return _patiently(lambda: _native.build_vocab(self._handle, field, max_size))
        except Error as error:
            failure = _callbacks.explain(error, self._callbacks)
        raise failure

    def fit(
        self,
        steps: Step | Iterable[Step] | None = None,
        *,
        field: str = "data",
        category_fields: str | Iterable[str] | None = None,
        target: str | None = None,
        fill: Literal["mean", "median"] = "mean",
        max_categories: int | None = None,
    ) -> Fitted:
        """Reads every sample, and learns how to make a table's columns fit for a model.

        Open the table with raw_cells=True, and give the result to apply_fitted().

        Args:
            steps: Any of "fill_missing", "standardize" and "one_hot". By default, all that apply.
            field: The field of numbers, to which categories are appended too.
            category_fields: Fields of texts or integers to encode. By default, all text fields.
            target: A field of regression targets, such as "label", to standardise too.
            fill: What a missing number becomes.
            max_categories: A column keeps so many of its commonest. By default 256, and a column
                whose values seldom recur is left out.
        """
        if fill not in FILLS:
            raise ValueError(f"fill must be one of {list(FILLS)}, and is {fill!r}")
        names = [category_fields] if isinstance(category_fields, str) else category_fields
        settings = (
            step_bits(steps),
            field,
            None if names is None else tuple(names),
            target,
            FILLS[fill],
            max_categories or 0,
        )
        try:
            return Fitted(*_patiently(lambda: _native.fit(self._handle, *settings)))
        except Error as error:
            failure = _callbacks.explain(error, self._callbacks)
        raise failure

    def apply_fitted(self, fitted: Fitted) -> "Dataset":
        """Adds the stages that fit() gave. The target's is passed over if there is none."""
        text = json.dumps(fitted.stages).encode()
        return Dataset(_native.build(self._handle, text, False, [], None), [self])

    def map(
        self,
        function: Callable[..., Mapping[str, Any]],
        *,
        inputs: str | Sequence[str] | None = None,
        outputs: Mapping[str, Any] | None = None,
        strips: bool = False,
        fingerprint: int = 0,
    ) -> "Dataset":
        """Adds or replaces the fields in the dict that `function` returns. Others pass through.

        Args:
            function: Gets a dict of one sample's fields. With a second parameter, it also gets a
                NumPy generator that depends only on the seed, the record and the epoch.
            inputs: The fields that it gets. By default, all.
            outputs: The dtype, or (dtype, shape), of each result. By default `function` runs now
                on the first samples, to find them.
            strips: It gets up to 64 samples at once, and a list of generators. Fields are
                stacked, or are lists if their shape varies.
            fingerprint: Change it with the function, so that older saved state is refused.
        """
        user = Function(function, self._inputs(inputs), strips)
        if outputs is None:
            fields = user.infer_outputs(self._examples(user))
        else:
            fields = {name: _fields.declared(given) for name, given in outputs.items()}
        if not fields:
            raise ValueError("a map needs at least one output")
        before = self.fields
        fields = {name: _fields.keep_mark(each, before.get(name)) for name, each in fields.items()}

        def compute(samples: Samples) -> Columns:
            columns = user.map(samples)
            if extra := columns.keys() - fields.keys() - user.inputs.keys():
                raise ValueError(f"{sorted(extra)} are not among the map's outputs, {list(fields)}")
            return _callbacks.fit_columns(columns, fields, "outputs")

        return self._add(user, compute, fields, fingerprint)

    def filter(
        self,
        function: Callable[..., Any],
        *,
        inputs: str | Sequence[str] | None = None,
        strips: bool = False,
        fingerprint: int = 0,
    ) -> "Dataset":
        """Keeps the samples for which `function` is true. The arguments are those of map()."""
        user = Function(function, self._inputs(inputs), strips)
        return self._add(user, user.filter, {}, fingerprint)

    def _inputs(self, names: str | Sequence[str] | None) -> dict[str, Field]:
        fields = self.fields
        chosen = fields if names is None else [names] if isinstance(names, str) else names
        for name in chosen:
            if name not in fields:
                raise Error(f'there is no field "{name}"; the fields are {", ".join(fields)}')
            if fields[name].dtype == "bf16":
                raise Error(f'NumPy has no bf16, so cast "{name}" later, or leave it out of inputs')
        return {name: fields[name] for name in chosen}

    def _add(
        self,
        user: Function,
        compute: Callable[[Samples], Columns],
        outputs: Mapping[str, Field],
        fingerprint: int,
    ) -> "Dataset":
        callback = Callback(_callbacks.name_of(user.function), compute)
        settings = callback.for_library(user.is_random, user.strips, fingerprint)
        fields = _fields.to_library(outputs)
        handle = _native.add_callback(self._handle, list(user.inputs), fields, settings)
        return Dataset(handle, [self], callback)

    def _examples(self, user: Function) -> list[tuple[list[Any], dict[str, Any]]]:
        """The first good samples with their results."""
        examples = []

        def try_out(samples: Samples) -> Columns:
            columns = user.map(samples)
            for row, sample in enumerate(samples):
                examples.append((sample, {name: each[row] for name, each in columns.items()}))
            return [[False] * len(samples)]

        trial = self._add(user, try_out, {"_trial": Field("bool")}, 0).select("_trial")
        # It is refused if the chain has its one policy already.
        with contextlib.suppress(Error):
            trial = trial.on_bad_sample("skip")
        trial = trial.batch(1)
        options = Options(threads=INLINE, max_bad_samples=MOST_BAD_EXAMPLES)
        cursor = Cursor(Setup(trial._handle, trial._callbacks, options))
        cursor.warns = False
        while len(examples) < _callbacks.EXAMPLES and cursor.take():
            pass
        cursor.close()
        if not examples:
            raise Error("there is no good sample to try the map on; declare its outputs")
        # How many more ran depends on timing, and the fields must not.
        return examples[: _callbacks.EXAMPLES]


def _patiently(work: Callable[[], Result]) -> Result:
    """Runs a long call of the library on a thread that Ctrl-C can leave behind."""
    results: list[Result] = []
    failures: list[Exception] = []

    def run() -> None:
        try:
            results.append(work())
        except Exception as failure:
            failures.append(failure)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while thread.is_alive():
        # The signal may go to the other thread, and would then not end this wait.
        thread.join(SIGNAL_SECONDS)
    if failures:
        raise failures[0]
    return results[0]


def plain(value: Any, others: list[Dataset]) -> Any:
    """`value` as JSON holds it. A dataset becomes its number in `others`, to which it is added."""
    if isinstance(value, Dataset):
        others.append(value)
        return len(others) - 1
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, int):
        return value if value <= LARGEST_JSON_INTEGER else str(value)
    if isinstance(value, os.PathLike) and re.match(r"(s3|https?):/[^/]", os.fsdecode(value)):
        raise TypeError(f"give a URL as a str, since a Path drops one of its slashes: {value}")
    if value is None or isinstance(value, str | bytes | os.PathLike):
        return value if value is None else os.fsdecode(value)
    if isinstance(value, Mapping):
        return {key: plain(item, others) for key, item in value.items()}
    if isinstance(value, type) or hasattr(value, "itemsize") and not hasattr(value, "tolist"):
        return _fields.dtype_name(value)
    if hasattr(value, "tolist"):
        return plain(value.tolist(), others)
    if isinstance(value, Iterable) and not isinstance(value, set | frozenset):
        return [plain(item, others) for item in value]
    raise TypeError(f"a stage cannot take a {type(value).__name__}")


def start(source: str, /, like: Dataset | None = None, **parameters: Any) -> Dataset:
    others: list[Dataset] = []
    return from_stages([plain({"stage": source, **parameters}, others)], others, like)


def from_stages(stages: list[Any], others: list[Dataset], like: Dataset | None) -> Dataset:
    text = json.dumps({"stoker_pipeline": PIPELINE_VERSION, "stages": stages}).encode()
    try:
        return _read(text, False, others, like)
    except Error as error:
        # The place is in a text that the caller never saw.
        error.args, error.origin = (str(error).removeprefix(f"{error.origin}: "),), ""
        raise


def _read(text: bytes, is_path: bool, others: list[Dataset], like: Dataset | None) -> Dataset:
    handles = [other._handle for other in others]
    model = None if like is None else like._handle
    return Dataset(_patiently(lambda: _native.build(None, text, is_path, handles, model)), others)


def from_pipeline(path: str | os.PathLike[str], *, like: Dataset | None = None) -> Dataset:
    """The dataset of a pipeline file, such as `pipebench describe` prints.

    Args:
        path: The file.
        like: A dataset, such as the training set, whose classes and columns its files must have.
    """
    return _read(os.fsencode(path), True, [], like)


def from_json(text: str, *, like: Dataset | None = None) -> Dataset:
    """from_pipeline() for the text of such a file."""
    return _read(text.encode(), False, [], like)


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Loads a library of the kind that `--plugin` takes. Dataset.apply() and pipeline files can
    then name its stages. Do this before other threads build datasets."""
    real = os.path.realpath(path)
    if real not in _plugins:
        _native.load_plugin(os.fsencode(real))
        _plugins.add(real)
