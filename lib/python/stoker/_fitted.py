"""What Dataset.fit() has learnt about a table."""

import json
from collections.abc import Iterable
from typing import Any, Literal

from stoker import _native
from stoker._errors import Error, warn

Step = Literal["fill_missing", "standardize", "one_hot"]

STEPS = {"fill_missing": 1, "standardize": 2, "one_hot": 4}  # STK_FIT_*
FILLS = {"mean": 1, "median": 2}  # STK_FILL_*


def step_bits(steps: Step | Iterable[Step] | None) -> int:
    if steps is None:
        return 0
    names = {steps} if isinstance(steps, str) else set(steps)
    if not names or not names <= STEPS.keys():
        raise ValueError(f"steps must be one or more of {list(STEPS)}, and are {sorted(names)}")
    return sum(STEPS[name] for name in names)


class Fitted:
    """Stages with their fitted parameters, for Dataset.apply_fitted(). It can be pickled.

    Attributes:
        notes: What fitting did.
        warnings: What deserves a look. Each was also given as a DataWarning.
    """

    def __init__(self, text: str, notes: list[str], warnings: list[str]) -> None:
        """Use Dataset.fit() or Fitted.from_json()."""
        self._text = text
        self.notes = notes
        self.warnings = warnings
        for each in warnings:
            warn(each)

    @classmethod
    def from_json(cls, text: str) -> "Fitted":
        """Reads what to_json() gave, here or in C."""
        return cls(*_native.load_fitted(text))

    def to_json(self) -> str:
        """The saved form: a pipeline file with no source."""
        return self._text

    @property
    def stages(self) -> list[dict[str, Any]]:
        """The stages, as a pipeline file has them."""
        return list(json.loads(self._text)["stages"])

    def scale(self, field: str) -> tuple[list[float], list[float]]:
        """The mean and the deviation of each number of `field`: y stands for y * std + mean."""
        for stage in self.stages:
            if stage["stage"] == "standardize" and stage.get("field") == field:
                deviations = _as_list(stage["stddev"])
                means = stage.get("mean")
                return [0.0] * len(deviations) if means is None else _as_list(means), deviations
        raise Error(f'field "{field}" is not standardised')


def _as_list(numbers: float | list[float]) -> list[float]:
    return numbers if isinstance(numbers, list) else [numbers]
