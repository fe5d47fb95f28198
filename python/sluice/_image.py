"""Photons placed within their pixels, and images of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from ._bridge import Interval, Path, call, dense
from ._calibrate import GainLike, gain_option
from ._clusters import ClustersLike, cluster_input, clusters_option
from ._frames import Frames, paths_in
from ._groups import By, Groups, by_option
from ._job import Held, Report, range_text, run, shape_text
from ._photons import PHOTON, PhotonsLike, is_photon_array, is_photons, photon_input, photons_option
from ._progress import Progress

_TOTALS = ("clusters", "placed", "outside_energy", "no_gain", "not_finite", "off_sensor", "saturated")
_PHOTON_TOTALS = ("photons", "overlapped", "not_lone")
_RESOLVE_TOTALS = ("unresolved", "off_line", "crowded_frames")

type Method = Literal["resolve", "matched", "eta2", "full-eta2", "eta3", "cross-eta3"]


@dataclass(frozen=True)
class Tables:
    """What a flat field or the sample taught about positions. Giving it to image() saves learning that again."""

    _json: str = field(repr=False)

    def save(self, path: Path, *, force: bool = False) -> None:
        """Writes the file that `tables` and --tables take."""
        call("save tables", value=self._json, path=path, force=force)


@dataclass(frozen=True, eq=False, kw_only=True)
class Image:
    """What image() and Search.image() return."""

    values: NDArray[Any] = field(repr=False)
    """Photons in each bin, as float32 if corrected and else uint32.

    A list of energy windows adds a first axis, and `by` one before that.
    """
    groups: Groups | None = None
    """The first axis, with `by`. The summary has the photons of each group and window, as "group_photons"."""
    photons: NDArray[np.void] | None = field(repr=False)
    """If asked for, a row for each photon, with the fields frame, x, y, energy and shared."""
    tables: Tables | None = field(repr=False)
    """None for an image of photons, which needs none."""
    totals: dict[str, int]
    """The clusters or photons, by whether they were placed or why not.

    Where photons are resolved, photons = placed + outside_energy + not_lone + off_sensor.
    """
    summary: Report = field(default_factory=dict, repr=False)
    """What `sluice image --json` prints, with the flux and the share that overlapped under "pile_up"."""

    def save(self, path: Path, *, force: bool = False) -> None:
        """Writes the values as .npy, .tif, .h5 or .png, with their settings, as `sluice image` does."""
        values = dense("values", self.values, np.uint32 if self.values.dtype == np.uint32 else np.float32)
        call("save image", value={"values": values, "summary": self.summary}, path=path, force=force)


def image_of(made: dict[str, Any], summary: Report, energy: Any) -> Image:
    """Returns the Image of a job that kept "values", and perhaps "photons"."""
    method = summary.get("tables", {}).get("method")
    names = _TOTALS + {None: _PHOTON_TOTALS, "resolve": _PHOTON_TOTALS + _RESOLVE_TOTALS}.get(method, ())
    values = made["values"].view(np.float32 if "correction" in summary["windows"][0] else np.uint32)
    groups = Groups._of(summary)
    axes = ([] if groups is None else [len(groups)]) + ([len(energy)] if np.ndim(energy) == 2 else [])
    return Image(
        values=values.reshape(*axes, *(summary["sensor"][side] * summary["zoom"] for side in ("rows", "cols"))),
        groups=groups,
        photons=made["photons"].view(PHOTON) if "photons" in made else None,
        tables=Tables(made["tables"]) if "tables" in made else None,
        totals={name: summary.get(name, 0) for name in names},
        summary=summary,
    )


def _flat_option(flat: ClustersLike | Frames | None) -> Any:
    if isinstance(flat, Frames):
        return Held(flat.name, {"flatframes": flat})
    if is_photon_array(flat):
        return Held("the flat field", {"flatphotons": photon_input(flat)})
    return flat if flat is None or paths_in(flat) else Held("the flat field", {"flat": cluster_input(flat)})


def placing_options(
    flat: ClustersLike | Frames | None = None,
    tables: Tables | Path | None = None,
    energy: Interval | Sequence[Interval] | None = None,
    zoom: int | None = None,
    gain: GainLike | None = None,
    counts: bool = False,
    method: str | None = None,
    transform: str | None = None,
    energy_cuts: Sequence[float] | None = None,
    dither: str | None = None,
    seed: int = 0,
    lone: bool = False,
    by: By = None,
) -> dict[str, Any]:
    """Returns the options that say how photons are placed."""
    if isinstance(flat, list | tuple) and not paths_in(flat):
        raise TypeError("`flat` is one or more files, or one array of clusters or photons")
    windows: Any = () if energy is None else energy if np.ndim(cast(Any, energy)) == 2 else [energy]
    return {
        "flat": _flat_option(flat),
        "tables": Held("the Tables", {"tables": tables._json}) if isinstance(tables, Tables) else tables,
        "energy": [range_text("energy", window) for window in windows] or None,
        "lone": lone,
        "by": by_option(by),
        "gain": None if gain is None else gain_option(gain),
        "energy_cuts": None if energy_cuts is None else dense("energy_cuts", energy_cuts, np.float64, 1).tolist(),
    } | {"zoom": zoom, "counts": counts, "method": method, "transform": transform, "dither": dither, "seed": seed}


def image(
    clusters: ClustersLike | PhotonsLike | Sequence[ClustersLike | PhotonsLike],
    *,
    flat: ClustersLike | PhotonsLike | None = None,
    tables: Tables | Path | None = None,
    energy: Interval | Sequence[Interval] | None = None,
    zoom: int = 4,
    by: By = None,
    gain: GainLike | None = None,
    shape: tuple[int, int] | None = None,
    photons: bool = False,
    lone: bool = False,
    photon_counts: Path | None = None,
    counts: bool = False,
    etas: Path | None = None,
    force: bool = False,
    method: Method | None = None,
    transform: Literal["rosenblatt", "conditional"] | None = None,
    energy_cuts: Sequence[float] | None = None,
    dither: Literal["rounded", "truncated", "none"] | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = None,
) -> Image:
    """Places photons within their pixels, and makes an image of them, as `sluice image` does.

    A `flat` field corrects the image. Without one, the clusters themselves teach where their photons landed.
    `energy` is (low, high) or a list of such, in ADU, or in keV with `gain`. Arrays do not state the sensor's `shape`.
    Photons that are placed already may stand in for the clusters, and then for those of `flat` too.
    `by` gives an image for each group of frames, such as "cycle=2".
    """
    if isinstance(flat, Frames):
        raise TypeError("`flat` takes clusters here; Search.image also takes the frames of a flat field")
    options = placing_options(
        flat, tables, energy, zoom, gain, counts, method, transform, energy_cuts, dither, seed, lone, by
    )
    placed = is_photons(clusters)
    options |= {"data": photons_option(clusters) if placed else clusters_option(clusters), "shape": shape_text(shape)}
    options |= {"photon_counts": photon_counts, "etas": etas, "force": force}
    made = run("image", progress, "values", *(["photons"] if photons else []), threads=threads, **options)
    return image_of(made, made["report"], energy)
