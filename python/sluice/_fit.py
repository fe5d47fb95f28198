"""Fits of a model to each pixel's curve."""

import io
from collections.abc import Mapping
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._assembled import placed, record_of
from ._bridge import Interval, Path, call, dense, is_path, numbers
from ._errors import Error
from ._frames import Frames
from ._histogram import Histogram
from ._job import Held, arguments, range_text
from ._progress import Progress
from ._sum import Sums


def _stored(name: str, values: ArrayLike) -> NDArray[Any]:
    """Keeps the type where Go reads it, since a cube may fill the memory."""
    dtype = numbers(name, values).dtype
    return dense(name, values, np.float64 if dtype.char in "?eg" else dtype.newbyteorder("="))


def fit(
    curves: Histogram | Sums | Path | Frames | ArrayLike,
    model: str,
    *,
    x: ArrayLike | None = None,
    errors: ArrayLike | None = None,
    objective: Literal["chi2", "poisson"] = "chi2",
    range: Interval | None = None,
    start: Mapping[str, float] | None = None,
    fix: Mapping[str, float] | None = None,
    bound: Mapping[str, Interval] | None = None,
    iterations: int = 200,
    threads: int | None = None,
    progress: Progress = None,
) -> NDArray[np.void]:
    """Fits a model to the spectra of a Histogram, the groups of Sums, the file of either, a scan's Frames, or an array.

    The points of an array lie along its last axis.
    Returns what `sluice fit` writes: a record for each curve, with each parameter and its `_error`, chi2, points and
    status. A fit that failed is NaN.
    """
    options: dict[str, Any] = {
        "x": None if x is None else Held("x", {"x": _stored("x", x)}),
        "errors": None if errors is None else Held("errors", {"errors": _stored("errors", errors)}),
        "range": range_text("range", range),
        "start": dict(start or {}),
        "fix": dict(fix or {}),
        "bound": {name: range_text(f"the bound of {name}", ends) for name, ends in (bound or {}).items()},
    }
    operation = "job"
    held: dict[str, Any] = {}
    if is_path(curves):
        options["data"] = curves
    elif isinstance(curves, Histogram):
        options["data"] = Held("the histogram", {"spectra": [curves]})
    elif isinstance(curves, Sums):
        options["data"], operation, held = "the sums", "fit sums", {"sums": curves}
    elif isinstance(curves, Frames):
        options["data"] = Held(curves.name, {"frames": curves})
    else:
        options["data"] = Held("the array", {"curves": _stored("curves", cast(ArrayLike, curves))})
    options |= {"model": model, "objective": objective, "iterations": iterations, "threads": threads}
    fitted = call(operation, progress, **held, **arguments("fit", ["values"], options))
    fits: NDArray[np.void] = np.load(io.BytesIO(fitted["values"]))
    source = curves.counts if isinstance(curves, Histogram) else curves.values if isinstance(curves, Sums) else None
    return placed(fits, record_of(source))


def evaluate(model: str, x: ArrayLike, parameters: np.void | Mapping[str, float]) -> NDArray[np.float64]:
    """Returns a model's values at x, for one record of fit() or for parameters by name."""
    names, record = call("parameters", model=model), isinstance(parameters, np.void | np.ndarray)
    given: Any = cast(np.void, parameters).dtype.names if record else parameters
    if not isinstance(given, Mapping | tuple) or not all(name in given for name in names):
        raise Error(f"{model} needs a record of fit(), or a dictionary, with {', '.join(names)}")
    values = np.array([parameters[name] for name in names], np.float64)
    if values.size != len(names):
        raise Error(f"evaluate takes the parameters of one curve, such as fits[y, x], not of {values.shape[1:]}")
    return cast(NDArray[np.float64], call("evaluate", model=model, x=dense("x", x, np.float64), parameters=values))
