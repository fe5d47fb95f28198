"""Sums of frames and of photons."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._assembled import placed
from ._bridge import Interval, Path, call, dense, is_path
from ._calibrate import GainLike, gain_option
from ._clusters import ClustersLike, clusters_option, is_clusters
from ._errors import CorruptFileError, Error
from ._frames import Device, FramesLike, frames_options
from ._groups import By, Groups, Region, by_option, region_options
from ._job import Held, Report, arguments, path_text, range_text, shape_text
from ._pedestal import MaskLike, Pedestal, Threshold, pedestal_options
from ._photons import PhotonsLike, is_photons, photons_option
from ._progress import Progress
from ._series import Series

__all__ = ["Series", "Sums", "sum"]


@dataclass(frozen=True, eq=False)
class Sums:
    """Each pixel's sum or mean, as (rows, columns) or, with `by`, as (groups, rows, columns)."""

    values: NDArray[Any] = field(repr=False)
    """Sums of whole numbers are int64, and all else is float64, with NaN for a pixel that no frame had.
    It is empty if no images were asked for."""
    unit: str
    mean: bool
    frames: int
    """Those that were added, in all groups."""
    groups: Groups | None = field(repr=False)
    description: dict[str, Any] = field(repr=False)
    """The same as a file's JSON has it."""
    series: Series | None = field(default=None, repr=False)
    """The values of the regions, if sum() was given regions or `series`."""
    summary: Report = field(default_factory=dict, repr=False)
    """What `sluice sum --json` prints, if sum() made this."""
    _arrays: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype, copy=copy)

    @property
    def present(self) -> NDArray[np.uint32]:
        """The frames that had each pixel, in the shape of the values."""
        if "present" in self._arrays:
            return self._arrays["present"]
        frames = np.asarray(self.frames if self.groups is None else self.groups.frames, np.uint32)[..., None, None]
        if "masked_spans" in self.description:
            unmasked = np.ones(self.values.shape[-2:], np.uint32)
            for start, end in self.description["masked_spans"]:
                unmasked.flat[start:end] = 0
            frames = frames * unmasked
        return np.broadcast_to(frames, self.values.shape)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads what save() or `sluice sum` wrote."""
        return cls._read(path, mapped=False)

    def save(self, path: Path, *, force: bool = False) -> None:
        """Writes a .npy, HDF5 or TIFF file, as `sluice sum` does. The series has a save() of its own."""
        call("save sums", value=self, path=path_text("path", path), force=force)

    @classmethod
    def _read(cls, path: Path, mapped: bool) -> Self:
        is_npy = os.fsdecode(path).lower().endswith(".npy")
        given = call("load sums", path=path, unread=["data"] * is_npy)
        if is_npy:
            values, layout = np.load(path, mmap_mode="r" if mapped else None), given["arrays"]["data"]
            if values.shape != tuple(layout["shape"]) or values.dtype != layout["dtype"]:
                raise CorruptFileError(
                    f"{path} holds {values.shape} of {values.dtype}, which its JSON does not describe"
                )
            layout["bytes"] = values
        return cls._of(given)

    @classmethod
    def _of(cls, given: dict[str, Any]) -> Self:
        d = json.loads(given["description"])
        arrays = {name: a["bytes"].view(a["dtype"]).reshape(a["shape"]) for name, a in given["arrays"].items()}
        values = placed(arrays.pop("data"), d.get("settings", {}).get("assembly"))
        return cls(values, d["unit"], d["mean"], d["frames"], Groups._of(d), d, _arrays=arrays)

    def _argument(self) -> dict[str, Any]:
        if "kind" not in self.description:
            raise Error("these Sums have no images, but only a `series`")
        values = dense("values", self.values, self.values.dtype)
        described = json.dumps(self.description | {"unit": self.unit})
        return {"description": described, "arrays": self._arrays | {"data": values}}


def _windows(energy: Interval | Sequence[Interval] | None) -> list[str | None]:
    if energy is None:
        return []
    is_one = np.shape(np.array(energy, object)) == (2,)
    return [range_text("energy", ends) for ends in cast(Sequence[Interval], [energy] if is_one else energy)]


def sum(
    data: FramesLike | ClustersLike | PhotonsLike | Sequence[ClustersLike | PhotonsLike],
    *,
    dark: FramesLike | None = None,
    pedestal: Pedestal | Path | ArrayLike | None = None,
    gain: GainLike | None = None,
    photon_energy: float | None = None,
    mean: bool = False,
    by: By = None,
    region: Region | str | Sequence[Region | str] | None = None,
    regions: Path | ArrayLike | None = None,
    series: Path | bool | None = None,
    images: bool = True,
    count: bool = False,
    energy: Interval | Sequence[Interval] | None = None,
    lone: bool = False,
    shape: tuple[int, int] | None = None,
    samples: int | None = None,
    threshold: Threshold | None = None,
    common_mode: str | None = None,
    keep_hot: bool = False,
    hg0: bool = False,
    mask: MaskLike = None,
    output: Path | None = None,
    force: bool = False,
    trace: Path | None = None,
    device: Device = "auto",
    threads: int | None = None,
    batch: int | None = None,
    progress: Progress = None,
) -> Sums:
    """Adds up frames, or counts photons or clusters, for each pixel and region, and for each group of frames.

    The keywords are the flags of `sluice sum`. The result has a `series` if there are regions, or if `series` is
    True or the path of a CSV to write. With `images=False`, or several `energy` windows, it has only that, which
    spares the memory of an image for each group. An array of photons or clusters needs the sensor's `shape`.
    With `count`, `energy` or `lone`, the photons in frames are found and resolved as by find(), and counted.
    With an `output` the sums go to that file, and the result maps a .npy.
    """
    if pedestal is None or isinstance(pedestal, Pedestal) or is_path(pedestal):
        options = pedestal_options(data, dark, cast(Pedestal | Path | None, pedestal), samples, mask)
    else:
        planes = dense("pedestal", cast(ArrayLike, pedestal), np.float64, 2, 3, 4)
        # As in a file of aare's, 0 says that a gain stage never occurred.
        levels = Held("the array", {"levels": np.where(planes == 0, np.nan, planes)})
        options = pedestal_options(data, dark, None, samples, mask) | {"pedestal": levels}
    windows, csv = _windows(energy), None if isinstance(series, bool) else path_text("series", series)
    images = images and len(windows) <= 1
    if series is None:
        series = region is not None or regions is not None or not images
    options |= {"gain": None if gain is None else gain_option(gain, several=True), "photon_energy": photon_energy}
    options |= {"threshold": threshold, "common_mode": common_mode, "keep_hot": keep_hot, "hg0": hg0}
    options |= {"mean": mean, "by": by_option(by), "count": count, "energy": windows or None, "lone": lone}
    options |= {"output": path_text("output", output), "series": csv, "force": force} | region_options(region, regions)
    options |= {"keeps_images": images and output is None, "keeps_series": series is True}
    if (are_photons := is_photons(data)) or is_clusters(data):
        lists = (photons_option if are_photons else clusters_option)(cast(ClustersLike, data))
        options |= {"data": lists, "shape": shape_text(shape), "device": device, "trace": trace}
    elif shape is not None:
        raise Error("`shape` applies only to clusters and photons; for frames, give it to sluice.open")
    else:
        options |= frames_options(cast(FramesLike, data), device, threads, batch, trace)

    made = call("sum", progress, **arguments("sum", [], options))
    report = made["report"]
    if "sums" in made:
        sums = Sums._of(made["sums"])
    elif output is not None:
        sums = Sums._read(output, mapped=True)
    else:
        sums = Sums(np.empty((0, 0, 0)), report["unit"], mean, report["frames"], Groups._of(report), {})
    table = Series._of(made["series"]) if "series" in made else None if csv is None else Series.load(csv)
    return replace(sums, series=table, summary=report)
