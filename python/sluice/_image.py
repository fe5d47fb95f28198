"""Photons placed within their pixels, and images of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from ._bridge import Interval, Path, call, dense, interval
from ._calibrate import GainLike, planes_argument
from ._clusters import ClustersLike, cluster_inputs
from ._errors import Error
from ._frames import shape_argument
from ._progress import Progress

_PHOTON = np.dtype([("frame", "u8"), ("x", "f8"), ("y", "f8"), ("energy", "f8")])


@dataclass(frozen=True)
class Tables:
    """What a flat field taught about positions. Giving it to image() saves learning that again."""

    _json: str = field(repr=False)

    def save(self, path: Path, *, force: bool = False) -> None:
        """Writes the file that `tables` and --tables take."""
        call("save tables", tables=self._json, path=path, force=force)


@dataclass(frozen=True, eq=False, kw_only=True)
class Image:
    """What image() returns."""

    values: NDArray[Any] = field(repr=False)
    """Photons in each bin, as float32 if corrected and else uint32. A list of energy windows adds a first axis."""
    photons: NDArray[np.void] | None = field(repr=False)
    """If asked for, a row for each photon, with the fields frame, x, y and energy."""
    tables: Tables = field(repr=False)
    totals: dict[str, int]
    """The clusters, by whether they were placed or why not."""


def image(
    clusters: ClustersLike | Sequence[ClustersLike],
    *,
    flat: ClustersLike | None = None,
    tables: Tables | Path | None = None,
    energy: Interval | Sequence[Interval] | None = None,
    zoom: int = 4,
    gain: GainLike | None = None,
    shape: tuple[int, int] | None = None,
    photons: bool = False,
    counts: bool = False,
    method: Literal["matched", "eta2", "full-eta2", "eta3", "cross-eta3"] | None = None,
    transform: Literal["rosenblatt", "conditional"] | None = None,
    energy_cuts: Sequence[float] | None = None,
    dither: Literal["rounded", "truncated", "none"] = "rounded",
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = None,
) -> Image:
    """Places photons within their pixels, and makes an image corrected by a flat field, as `sluice image` does.

    `energy` is (low, high) or a list of such, in ADU, or in keV with `gain`. Arrays do not state the sensor's `shape`.
    """
    if flat is None and tables is None:
        raise Error("give `flat` with the clusters of a flat field, or `tables`")
    if isinstance(flat, list | tuple):
        raise TypeError("`flat` is one file or array of clusters")
    if tables is not None and energy_cuts is not None:
        raise Error("`energy_cuts` is for learning tables, so it does not go with `tables`")
    if zoom < 1:
        raise Error(f"the zoom must be at least 1, not {zoom}")
    several = np.ndim(cast(Any, energy)) == 2
    windows: Any = () if energy is None else energy if several else [energy]
    arguments: dict[str, Any] = {
        "clusters": cluster_inputs(clusters),
        "flat": None if flat is None else cluster_inputs(flat),
        "energy": [interval("energy", window) for window in windows],
        "gain": None if gain is None else planes_argument("gain", gain),
        "shape": shape_argument(shape),
        "energy_cuts": None if energy_cuts is None else dense("energy_cuts", energy_cuts, np.float64, 1).tolist(),
    }
    arguments |= {"tables": tables._json} if isinstance(tables, Tables) else {"tables_path": tables}
    arguments |= {"method": method, "transform": transform, "dither": dither, "seed": seed}
    made = call("image", progress, zoom=zoom, photons=photons, counts=counts, threads=threads, **arguments)
    values = made["values"].view(np.float32 if made["corrected"] else np.uint32)
    values = values.reshape(-1, made["shape"]["rows"], made["shape"]["cols"])
    placed = made["photons"].view(_PHOTON) if photons else None
    values = values if several else values[0]
    return Image(values=values, photons=placed, tables=Tables(made["tables"]), totals=made["totals"])
