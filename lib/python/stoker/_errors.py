"""Exceptions and warnings."""

import os
import sys
import warnings


class Error(Exception):
    """What the library refuses, or fails at. The attributes repeat parts of the message."""

    status = "STK_E_INVALID"
    stage = ""
    origin = ""  # the sample's file or key
    cause = ""
    record: int | None = None
    errno: int | None = None


class BadSample(Error):
    """Bad content, which `on_bad_sample` can skip or replace. Your own functions may raise it."""

    status = "STK_E_DATA"


class DataWarning(UserWarning):
    """Something about the data that deserves a look, such as a sample that was skipped."""


for _each in (Error, BadSample, DataWarning):
    _each.__module__ = "stoker"


def from_library(
    message: str, status: str, stage: str, origin: str, cause: str, record: int, errno: int
) -> Error:
    error = BadSample(message) if status == BadSample.status else Error(message)
    error.status, error.stage, error.origin, error.cause = status, stage, origin, cause
    error.record = record if record >= 0 else None
    error.errno = errno or None
    return error


def warn(text: str) -> None:
    """Warns at the first line outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        level, frame = level + 1, frame.f_back
    warnings.warn(text, DataWarning, stacklevel=level)
