"""Runs the jobs of the Go library, whose options are the command's flags."""

import math
import operator
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from ._bridge import Interval, Path, call, interval
from ._errors import Error
from ._progress import Progress

type Report = dict[str, Any]
"""What the command prints with --json."""

_MAY_BE_EMPTY = frozenset(["title", "common_mode", "method", "transform", "detector", "dataset", "dtype", "values"])


class Held(NamedTuple):
    """An object in place of the file that an option names."""

    name: Any
    """The option's value, which messages call the object by."""
    inputs: dict[str, Any]
    """Fields of Go's inputs."""


def arguments(job: str, keep: Sequence[str], options: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments of the operation "job". An option that is None keeps its default."""
    given: dict[str, Any] = {}
    inputs: dict[str, Any] = {}
    for name, value in options.items():
        if isinstance(value, Held):
            inputs |= value.inputs
            value = value.name
        if isinstance(value, float) and not math.isfinite(value):
            raise Error(f"{name} cannot be {value}")
        if isinstance(value, str) and name not in _MAY_BE_EMPTY:
            path_text(name, value)
        if value is not None:
            given[name] = value
    return {"job": job, "options": given, "inputs": inputs, "keep": keep}


def run(job: str, progress: Progress, /, *keep: str, **options: Any) -> dict[str, Any]:
    """Returns a job's "report", and the results that are to be kept, each under its name."""
    return cast(dict[str, Any], call("job", progress, **arguments(job, keep, options)))


def array_of(results: dict[str, Any], name: str) -> NDArray[Any]:
    """Returns one of the "arrays" that were kept."""
    layout = results[f"{name} layout"]
    return cast(NDArray[Any], results[name].view(layout["dtype"]).reshape(layout["shape"]))


def range_text(name: str, ends: Interval | None, closed: bool = False) -> str | None:
    """Returns (low, high) as LO:HI."""
    if ends is None:
        return None
    numbers = interval(name, ends)
    if closed and not np.isfinite(numbers).all():
        raise Error(f"{name} needs both its ends, not {ends!r}")
    return ":".join(repr(end).removesuffix(".0") if math.isfinite(end) else "" for end in numbers.tolist())


def shape_text(shape: Sequence[int] | None) -> str | None:
    """Returns (rows, columns) as ROWSxCOLS."""
    if shape is None:
        return None
    if np.shape(shape) != (2,):
        raise Error(f"shape must be (rows, columns), not {shape!r}")
    return f"{operator.index(shape[0])}x{operator.index(shape[1])}"


def path_text(name: str, path: Path | None) -> str | None:
    """Refuses an empty path, which a job would take for none."""
    if path is not None and not os.fspath(path):
        raise Error(f"`{name}` cannot be empty")
    return None if path is None else os.fsdecode(path)
