"""Python functions as the library's workers call them."""

import inspect
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from stoker import _fields
from stoker._errors import BadSample, Error
from stoker._fields import Field

# For each sample its record, a seed, and its inputs.
Samples = list[list[Any]]
Columns = list[list[Any]]

# The samples from which types and shapes are inferred.
EXAMPLES = 16
LONGEST_CAUSE = 500
# Bad samples may be skipped, and then nobody comes for their exceptions.
MOST_KEPT_BAD_SAMPLES = 64


class Callback:
    """Keeps each exception of `compute` until the consumer has reached its sample."""

    def __init__(self, name: str, compute: Callable[[Samples], Columns]) -> None:
        self.name = name
        self._compute = compute
        self._failures: dict[str, BaseException] = {}
        self._interruption: BaseException | None = None

    def __call__(self, samples: Samples) -> Columns | tuple[bool, str]:
        try:
            # The library tries a failed strip again, which must not swallow a Ctrl-C.
            if self._interruption:
                raise self._interruption
            return self._compute(samples)
        except BaseException as failure:
            is_bad = isinstance(failure, BadSample)
            cause = str(failure) if is_bad else f"{type(failure).__name__}: {failure}"
            cause = cause[:LONGEST_CAUSE].replace("\0", " ").encode(errors="replace").decode()
            if not is_bad or len(self._failures) < MOST_KEPT_BAD_SAMPLES:
                self._failures.setdefault(cause, failure)
            if not isinstance(failure, Exception):
                self._interruption = failure
            return is_bad, cause

    def for_library(self, is_random: bool, strips: bool, fingerprint: int) -> Any:
        """The garbage collector cannot look into the library, so that gets a weak reference."""
        return weakref.proxy(self), self.name, is_random, strips, fingerprint

    def take_failure(self, error: Error) -> BaseException | None:
        failure = self._failures.get(error.cause) if error.stage == self.name else None
        if failure is not None:
            self._failures, self._interruption = {}, None
        return failure


def explain(error: Error, callbacks: Iterable[Callback]) -> BaseException:
    """The exception to raise for `error`: that of a Python function, if one is behind it."""
    for callback in callbacks:
        failure = callback.take_failure(error)
        if failure is None:
            continue
        # A StopIteration would silently end the caller's loop.
        if isinstance(failure, BadSample | StopIteration):
            error.__cause__ = failure
            break
        if hasattr(failure, "add_note"):
            failure.add_note(f'It was raised in "{error.stage}", on record {error.record}.')
        return failure
    return error


def name_of(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def wants_generator(function: Callable[..., Any]) -> bool:
    """Whether its second parameter is required, or is called `rng`."""
    try:
        second = list(inspect.signature(function).parameters.values())[1]
    except (IndexError, ValueError):
        return False
    is_positional = second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
    return is_positional and (second.default is second.empty or second.name == "rng")


class Function:
    """A user's map or filter, which gets dicts of the fields in `inputs`."""

    def __init__(
        self, function: Callable[..., Any], inputs: Mapping[str, Field], strips: bool
    ) -> None:
        self.function, self.inputs, self.strips = function, inputs, strips
        self.is_random = wants_generator(function)

    def _values(self, sample: list[Any]) -> dict[str, Any]:
        # [()] turns an array with no axes into a number, and leaves any other as it is.
        return {
            name: array.tobytes().decode() if field.content == _fields.TEXT else array[()]
            for (name, field), array in zip(self.inputs.items(), sample[2:], strict=True)
        }

    def _call(self, samples: Samples) -> Any:
        values = [self._values(sample) for sample in samples]
        generators = [np.random.default_rng(sample[1]) for sample in samples if self.is_random]
        if not self.strips:
            return self.function(*values, *generators)
        strip = {
            name: (list if None in field.shape else np.array)([each[name] for each in values])
            for name, field in self.inputs.items()
        }
        return self.function(strip, generators) if self.is_random else self.function(strip)

    def _column(self, result: Any, count: int) -> list[Any]:
        column = list(result) if self.strips else [result]
        if len(column) != count:
            raise ValueError(f"a strip of {count} samples got {len(column)} results")
        return column

    def map(self, samples: Samples) -> dict[str, list[Any]]:
        result = self._call(samples)
        if not isinstance(result, Mapping):
            raise TypeError(f"a map must return a dict of fields, not {type(result).__name__}")
        return {
            name: self._column(value, len(samples))
            for name, value in result.items()
            if name != "index"
        }

    def filter(self, samples: Samples) -> Columns:
        return [[bool(keep) for keep in self._column(self._call(samples), len(samples))]]

    def infer_outputs(self, examples: list[tuple[list[Any], dict[str, Any]]]) -> dict[str, Field]:
        """From samples with their results. A field that kept its shapes keeps its declaration."""
        outputs = {}
        for name in examples[0][1]:
            values = [result[name] for _, result in examples if name in result]
            outputs[name] = field = _fields.inferred(name, values)
            before = self.inputs.get(name)
            if before and _fields.TEXT not in (before.content, field.content):
                place = 2 + list(self.inputs).index(name)
                if [s[place].shape for s, _ in examples] == [np.shape(v) for v in values]:
                    outputs[name] = before._replace(dtype=field.dtype)
        return outputs


def fit_columns(
    columns: Mapping[str, list[Any]], fields: Mapping[str, Field], parameter: str
) -> Columns:
    if missing := fields.keys() - columns.keys():
        raise ValueError(f"the result lacks {sorted(missing)}")
    return [
        [_fields.fitted(name, value, field, parameter) for value in columns[name]]
        for name, field in fields.items()
    ]
