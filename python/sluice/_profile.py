"""The profile of a line or an edge."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._bridge import Interval, Path
from ._errors import Error
from ._groups import By, Groups, Region, by_option, region_options
from ._job import Report, array_of, range_text, run, shape_text
from ._pedestal import MaskLike, mask_option
from ._photons import PhotonsLike, photons_option
from ._progress import Progress

type Floats = NDArray[np.float64]

_CURVE = ("sensor", "along", "middle", "coefficients", "from", "to", "sigma")
_BEND = ("tilt", "tilt_error", "curvature", "curvature_error")


@dataclass(frozen=True, eq=False, kw_only=True)
class Profile:
    """What profile() returns. Lengths are in pixels, and frequencies in cycles per pixel.

    With `by`, the arrays gain a first axis, but for `position`, `energy_loss` and `frequency`. Each measured number
    then becomes an array with one for each group. A number that could not be measured is NaN.
    """

    position: Floats = field(repr=False)
    """The middle of each bin, across the line or edge."""
    counts: Floats = field(repr=False)
    """The photons in each bin, scaled up to what it would hold if it had the length of the longest."""
    error: Floats = field(repr=False)
    photons: Floats = field(repr=False)
    """The photons in each bin, as they were counted."""
    energy_loss: Floats | None = field(repr=False)
    """Of each bin, if `dispersion` was given."""
    centre: Any
    """The position of the strongest narrow line or of the edge, which `summary` has as "position"."""
    fwhm: Any
    fwhm_error: Any
    tilt: float
    """In degrees from the axis that `summary` has as "along", in the middle of the sensor."""
    curvature: float
    """1 over the radius there."""
    peaks: list[Any] = field(repr=False)
    """A dict for each peak of a line's spectrum, with its position, fwhm and counts and their errors."""
    esf: Floats | None = field(repr=False)
    """An edge's spread function, from 0 on its dark side to 1. This and the following are None for a line."""
    lsf: Floats | None = field(repr=False)
    frequency: Floats | None = field(repr=False)
    mtf: Floats | None = field(repr=False)
    mtf_error: Floats | None = field(repr=False)
    mtf50: Any = field(repr=False)
    mtf10: Any = field(repr=False)
    width_10_90: Any = field(repr=False)
    groups: Groups | None = field(repr=False)
    summary: Report = field(repr=False)
    """What `sluice profile --json` prints. Its own numbers are of all groups together."""


def profile(
    photons: PhotonsLike | Sequence[PhotonsLike],
    *,
    of: Literal["line", "edge"] = "line",
    output: Path | None = None,
    force: bool = False,
    bin: float | None = None,
    curve: Profile | Path | None = None,
    write_curve: Path | None = None,
    dispersion: float | None = None,
    energy: Interval | None = None,
    lone: bool = False,
    mask: MaskLike = None,
    shape: tuple[int, int] | None = None,
    region: Region | str | Sequence[Region | str] | None = None,
    regions: Path | ArrayLike | None = None,
    by: By = None,
    progress: Progress = None,
) -> Profile:
    """Finds a line or an edge among placed photons, and projects them along it, as `sluice profile` does.

    `curve` is a file that `write_curve` saved, or the Profile of another run's line, whose axis this run then shares.
    Arrays do not state the sensor's `shape`. The bins allow for the pixels of `mask`, and are NaN in a gap.
    """
    options = region_options(region, regions) | {"energy": range_text("energy", energy), "lone": lone}
    options |= {"data": photons_option(photons), "shape": shape_text(shape), "by": by_option(by), "curve": curve}
    if isinstance(curve, Profile):
        if curve.summary["of"] != "line":
            raise Error("`curve` must be the Profile of a line, not of an edge")
        options |= {"curve": None, "held_curve": {key: curve.summary[key] for key in _CURVE + _BEND}}
    options |= {"output": output, "write_curve": write_curve, "force": force, "mask": mask_option(mask)}
    return _profile_of(run("profile", progress, "arrays", of=of, bin=bin, dispersion=dispersion, **options))


def _profile_of(made: dict[str, Any]) -> Profile:
    summary = made["report"]
    bins, groups = summary["bins"], Groups._of(summary)
    position = bins["first"] + (np.arange(bins["count"]) + 0.5) * bins["width"]

    def measured(key: str) -> Any:
        if groups is None:
            value = np.array(summary.get(key), np.float64)
            return value if value.ndim else float(value)
        lacking = np.full(np.shape(summary.get(key)), np.nan)
        return np.array([one.get(key, lacking) for one in summary["per_group"]], np.float64)

    is_edge, dispersion = summary["of"] == "edge", summary.get("dispersion")
    of_edge: dict[str, Any] = {
        key: measured(key) if is_edge else None
        for key in ("esf", "lsf", "mtf", "mtf_error", "mtf50", "mtf10", "width_10_90")
    }
    return Profile(
        position=position,
        counts=array_of(made, "counts"),
        error=array_of(made, "error"),
        photons=array_of(made, "photons"),
        energy_loss=(position - summary["coefficients"][0]) * dispersion if dispersion else None,
        centre=measured("position"),
        fwhm=measured("fwhm"),
        fwhm_error=measured("fwhm_error"),
        tilt=summary["tilt"],
        curvature=summary["curvature"],
        peaks=summary.get("peaks", []) if groups is None else [one.get("peaks", []) for one in summary["per_group"]],
        frequency=np.array(summary["frequency"], np.float64) if is_edge else None,
        groups=groups,
        summary=summary,
        **of_edge,
    )
