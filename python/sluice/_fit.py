"""Fits of a model to each pixel's curve."""

import io
from collections.abc import Mapping
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._bridge import Interval, call, dense, interval, numbers
from ._frames import Frames
from ._histogram import Histogram
from ._progress import Progress


def _stored(name: str, values: ArrayLike | None) -> NDArray[Any] | None:
    """Keeps the type where Go reads it, since a cube may fill the memory."""
    if values is None:
        return None
    dtype = numbers(name, values).dtype
    return dense(name, values, np.float64 if dtype.char in "?eg" else dtype.newbyteorder("="))


def fit(
    curves: Histogram | Frames | ArrayLike,
    model: str,
    *,
    x: ArrayLike | None = None,
    errors: ArrayLike | None = None,
    objective: Literal["chi2", "poisson"] = "chi2",
    range: Interval | None = None,
    start: Mapping[str, float] | None = None,
    fix: Mapping[str, float] | None = None,
    bounds: Mapping[str, Interval] | None = None,
    iterations: int = 200,
    threads: int | None = None,
    progress: Progress = None,
) -> NDArray[np.void]:
    """Fits a model to each spectrum of a Histogram, each pixel of a scan's Frames, or along an array's last axis.

    Returns what `sluice fit` writes: a record for each curve, with each parameter and its `_error`, chi2, points and
    status. A fit that failed is NaN.
    """
    arguments: dict[str, Any] = {
        "x": _stored("x", x),
        "errors": _stored("errors", errors),
        "range": None if range is None else interval("range", range),
        "start": dict(start or {}),
        "fixed": dict(fix or {}),
        "bounds": {name: interval(f"the bounds of {name}", ends) for name, ends in (bounds or {}).items()},
    }
    if isinstance(curves, Histogram | Frames):
        arguments["histogram" if isinstance(curves, Histogram) else "scan"] = curves
    else:
        arguments["array"] = _stored("curves", numbers("curves", curves))
    file = call("fit", progress, model=model, objective=objective, iterations=iterations, threads=threads, **arguments)
    return cast(NDArray[np.void], np.load(io.BytesIO(file)))


def evaluate(model: str, x: ArrayLike, parameters: np.void | Mapping[str, float]) -> NDArray[np.float64]:
    """Returns a model's values at x, for one record of fit() or for parameters by name."""
    values = np.array([parameters[name] for name in call("parameters", model=model)], np.float64)
    return cast(NDArray[np.float64], call("evaluate", model=model, x=dense("x", x, np.float64), parameters=values))
