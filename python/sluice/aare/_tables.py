"""Turns a user's histogram of eta into the counts that Go's eta.Tables are stored as."""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .._bridge import Handle, call

type Floats = NDArray[np.float64]

_RANK_STEPS, _GRID_STEPS = 2048, 64
_SPANS = {"eta2": (-0.5, 1.5), "eta3": (-1, 1)}
_WEIGHTED_PHOTONS = 10**9  # for a histogram that is not of counts, and so is taken to have no noise


def stretched(eta: Floats, edges: Floats, kind: str) -> Floats:
    """Maps the histogram's range onto the one that tables of a kind resolve."""
    low, high = _SPANS[kind]
    return cast(Floats, low + (eta - edges[0]) * ((high - low) / (edges[-1] - edges[0])))


def _whole(weights: Floats, photons: int) -> list[int]:
    """Rounds the running sum, so that the counts add up exactly."""
    below = np.cumsum(weights.clip(0))
    return cast(list[int], np.diff(np.rint(below * (photons / below[-1])), prepend=0).astype(np.int64).tolist())


def _axis(counts: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """Returns the photons in each fine step of eta, and each bin's share in each step of the rank."""
    ranks = np.append(0, np.cumsum(counts)) / counts.sum()
    fine = np.diff(np.interp(np.linspace(edges[0], edges[-1], _RANK_STEPS + 1), edges, ranks))
    grid = np.linspace(0, 1, _GRID_STEPS + 1)[:, np.newaxis]
    return fine, np.diff(((grid - ranks[:-1]) / np.diff(ranks).clip(1e-300)).clip(0, 1), axis=0)


def tables_of(counts: Floats, xbins: Floats, ybins: Floats, kind: str, transform: str) -> Handle:
    """Returns the tables of one energy bin. Photons are taken to lie evenly within each bin of eta."""
    is_counts = np.array_equal(counts, np.rint(counts))
    photons = min(int(counts.sum()), _WEIGHTED_PHOTONS) if is_counts else _WEIGHTED_PHOTONS
    (fine_x, shares_x), (fine_y, shares_y) = _axis(counts.sum(1), xbins), _axis(counts.sum(0), ybins)
    weights = {"eta_x": fine_x, "eta_y": fine_y, "ranks": shares_y @ counts.T @ shares_x.T}
    stored: dict[str, Any] = {"kind": "eta_tables", "format_version": 1, "method": kind, "transform": transform}
    stored |= {"photons": [photons], "bins": [{name: _whole(values, photons) for name, values in weights.items()}]}
    return cast(Handle, call("load tables", tables=stored))
