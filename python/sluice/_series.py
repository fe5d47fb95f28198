"""The values of regions for each frame or group."""

import json
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ._bridge import Path, call
from ._errors import Error
from ._groups import Groups
from ._job import path_text

# Go's seriescsv.Point and seriescsv.Cell.
_POINT = np.dtype([("numbers", "u8"), ("timestamps", "m8[ns]"), ("frames", "i8")])
_CELL = np.dtype(
    [(name, "f8") for name in ("values", "errors", "pixels", "present", "per_pixel", "per_pixel_errors", "saturated")]
)


@dataclass(frozen=True, eq=False)
class Series:
    """Arrays of (points, regions), where a point is a frame or a group. Several energy windows add a last axis."""

    values: NDArray[np.float64] = field(repr=False)
    """The sum over a region's unmasked pixels and a point's frames or, with `mean`, for one of those frames."""
    errors: NDArray[np.float64] = field(repr=False)
    pixels: NDArray[np.float64] = field(repr=False)
    """The pixels that are not masked."""
    present: NDArray[np.float64] = field(repr=False)
    """The share of a value that was measured, and not estimated for absent pixels."""
    per_pixel: NDArray[np.float64] = field(repr=False)
    """The mean of one pixel in one frame, as a radial profile needs it."""
    per_pixel_errors: NDArray[np.float64] = field(repr=False)
    saturated: NDArray[np.float64] = field(repr=False)
    """How many pixel values were too high to measure. With any, a value is only a lower bound, and its error is NaN."""
    numbers: NDArray[np.uint64] = field(repr=False)
    """Each point's frame number, which for a group is that of its first frame."""
    timestamps: NDArray[np.timedelta64] = field(repr=False)
    frames: NDArray[np.int64] = field(repr=False)
    regions: NDArray[np.int64]
    """Each region's label, or else its place from 0."""
    unit: str
    mean: bool
    groups: Groups | None = field(repr=False)
    description: dict[str, Any] = field(repr=False)
    """The same as the JSON beside its file."""

    def __len__(self) -> int:
        return len(self.frames)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads what save() or `sluice sum --series` wrote."""
        return cls._of(call("load series", path=path))

    def save(self, path: Path, *, force: bool = False) -> None:
        """Writes a CSV and its JSON, as `sluice sum --series` does."""
        call("save series", value=self, path=path_text("path", path), force=force)

    @classmethod
    def _of(cls, given: dict[str, Any]) -> Self:
        d = json.loads(given["description"])
        points, cells = given["points"].view(_POINT), given["cells"].view(_CELL).reshape(_shape(d))
        arrays = {name: rows[name] for rows in (points, cells) for name in rows.dtype.names}
        regions = np.array([region["number"] for region in d["regions"]], np.int64)
        return cls(**arrays, regions=regions, unit=d["unit"], mean=d["mean"], groups=Groups._of(d), description=d)

    def _argument(self) -> dict[str, Any]:
        shape = _shape(self.description)
        points, cells = np.empty(shape[0], _POINT), np.empty(shape, _CELL)
        for rows in (points, cells):
            for name in rows.dtype.names or ():
                if np.shape(given := getattr(self, name)) != rows.shape:
                    raise Error(f"the series' {name} must have the shape {rows.shape}, not {np.shape(given)}")
                rows[name] = given
        described = json.dumps(self.description | {"unit": self.unit, "mean": self.mean})
        return {"description": described, "points": points.view(np.uint8), "cells": cells.view(np.uint8)}


def _shape(description: dict[str, Any]) -> tuple[int, ...]:
    windows = len(description.get("energy_windows", ()))
    return description["points"], len(description["regions"]), *[windows] * (windows > 1)
