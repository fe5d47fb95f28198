"""A spectrum for each pixel or region."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self, cast, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._assembled import Record, placed
from ._bridge import Path, call, dense
from ._clusters import ClustersLike, clusters_option, is_clusters
from ._errors import CorruptFileError, Error
from ._frames import Device, FramesLike, frames_options
from ._groups import By, Groups, Region, by_option, region_options
from ._job import Report, path_text, range_text, run, shape_text
from ._pedestal import MaskLike, Pedestal, Threshold, pedestal_options
from ._photons import PhotonsLike, is_photons, photons_option
from ._progress import Progress

if TYPE_CHECKING:
    from ._calibrate import GainLike

_Quantity = Literal["raw", "subtracted", "cluster_sums"]
_TOTALS = ("frames", "in_range", "below", "above", "absent", "infinite", "masked", "no_gain", "outside_regions")

type Peak = dict[str, Any]
"""The position, fwhm and counts, each with its _error. The peak of pixels without a photon has "noise"."""


@dataclass(frozen=True, eq=False)
class Histogram:
    """Counts of (rows, columns, bins) or (regions, 1, bins), in equal bins over a half-open range."""

    counts: NDArray[Any] = field(repr=False)
    """They are uint32, or uint64 for the sensor or the regions of frames. `groups` add a first axis."""
    range: tuple[float, float]
    _: KW_ONLY
    quantity: _Quantity = "raw"
    whole_values: bool = False
    """Whether every value was a whole number, so that a bin stands for those in it."""
    unit: str | None = None
    """That of the range, such as "keV". It is None for raw values, and where the input does not say."""
    gain_applied: bool = False
    groups: Groups | None = None
    regions: list[dict[str, Any]] | None = None
    """The "name" and the "pixels" of each."""
    measured_spectra: dict[str, Any] | None = field(default=None, repr=False)
    """If photons overlapped, the spectra of the lone ones, in which the peaks are found."""
    totals: dict[str, int] = field(default_factory=dict)
    """The frames, and the values by what became of them: in_range, below, above, absent, infinite or masked.

    no_gain and outside_regions are there unless they are 0.
    """
    summary: Report = field(default_factory=dict, repr=False)
    """What `sluice hist --json` prints, if histogram() made this."""

    def __post_init__(self) -> None:
        if self.quantity not in get_args(_Quantity):
            raise Error(f"`quantity` is one of {', '.join(get_args(_Quantity))}, not {self.quantity!r}")

    @property
    def edges(self) -> NDArray[np.float64]:
        """A value v is counted in bin i if edges[i] <= v < edges[i + 1]."""
        (lo, hi), bins = map(float, self.range), self.counts.shape[-1]
        # In the order in which the counting rounds, which is not that of linspace.
        return np.append(lo + np.arange(bins) * (hi - lo) / bins, hi)

    @property
    def peaks(self) -> list[Peak]:
        """The peaks of the sum of all spectra, in ascending order of position."""
        return cast(list[Peak], self._peaks("peaks"))

    @property
    def region_peaks(self) -> list[list[Peak]] | None:
        """The peaks of each region, if there are from 1 to 128."""
        return self._peaks("region_peaks")

    @property
    def group_peaks(self) -> list[list[Peak]] | None:
        """The peaks of each group, if there are from 1 to 128."""
        return self._peaks("group_peaks")

    def _peaks(self, key: str) -> list[Any] | None:
        found: dict[str, list[Any]] = call("histogram peaks", value=self)
        return found.get(key)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads what save() or `sluice hist` wrote."""
        description = call("describe histogram", path=path)
        counts = np.load(path)
        if counts.shape != _shape(description) or counts.dtype != _dtype(description):
            raise CorruptFileError(f"{path} holds {counts.shape} of {counts.dtype}, which its JSON does not describe")
        return cls._of(description, counts, {}, call("histogram assembly", path=path))

    def save(self, path: Path, *, force: bool = False) -> None:
        """Writes a .npy and its JSON, as `sluice hist` does."""
        call("save histogram", value=self, path=path, force=force)

    @classmethod
    def _of(cls, description: dict[str, Any], counts: NDArray[Any], summary: Report, record: Record | None) -> Self:
        d = description
        counts = placed(counts.view(_dtype(d)).reshape(_shape(d)), None if "regions" in d else record, _shape(d)[-3:-1])
        return cls(
            counts,
            (d["lo"], d["hi"]),
            quantity=d["quantity"] or "raw",
            whole_values=d["whole_values"],
            unit=d.get("unit"),
            gain_applied=d.get("gain_applied", False),
            groups=Groups._of(d),
            regions=d.get("regions"),
            measured_spectra=d.get("measured_spectra"),
            totals={name: d[name] for name in _TOTALS if name in d},
            summary=summary,
        )

    def _argument(self) -> dict[str, Any]:
        wide = self.counts.dtype == np.uint64 and (self.regions is not None or self.counts.max(initial=0) >= 2**32)
        counts = dense("counts", self.counts, np.uint64 if wide else np.uint32, 3 if self.groups is None else 4)
        if self.counts.dtype != counts.dtype and not np.array_equal(counts, self.counts):
            raise Error("the counts of a Histogram must be whole numbers that fit uint32, or be uint64")
        described: dict[str, Any] = dict(zip(("rows", "cols", "bins"), counts.shape[-3:], strict=True))
        described |= {"lo": self.range[0], "hi": self.range[1], "quantity": self.quantity, "unit": self.unit}
        described |= {"whole_values": self.whole_values, "gain_applied": self.gain_applied, "regions": self.regions}
        described |= {"measured_spectra": self.measured_spectra}
        described |= self.totals | ({} if self.groups is None else self.groups.description)
        return described | {"counts": counts.view(np.uint32), "uint64_counts": bool(wide)}


def _shape(description: dict[str, Any]) -> tuple[int, ...]:
    groups = [len(description.get("groups", []))] if description.get("by") else []
    return *groups, description["rows"], description["cols"], description["bins"]


def _dtype(description: dict[str, Any]) -> type[np.uint32 | np.uint64]:
    return np.uint64 if description.get("uint64_counts") else np.uint32


def histogram(
    data: FramesLike | ClustersLike | PhotonsLike | Sequence[ClustersLike | PhotonsLike],
    *,
    bins: int = 1000,
    range: tuple[float, float] | None = None,
    dark: FramesLike | None = None,
    pedestal: Pedestal | Path | None = None,
    samples: int | None = None,
    threshold: Threshold | None = None,
    common_mode: str | None = None,
    keep_hot: bool = False,
    gate: float | None = None,
    mask: MaskLike = None,
    shape: tuple[int, int] | None = None,
    gain: "GainLike | None" = None,
    hg0: bool = False,
    sensor: bool = False,
    region: Region | str | Sequence[Region | str] | None = None,
    regions: Path | ArrayLike | None = None,
    by: By = None,
    lone: bool = False,
    output: Path | None = None,
    force: bool = False,
    trace: Path | None = None,
    device: Device = "auto",
    threads: int | None = None,
    batch: int | None = None,
    progress: Progress = None,
) -> Histogram:
    """Counts each pixel's values, less the pedestal if there is one, or the energies of its clusters or photons.

    The keywords are the flags of `sluice hist`. Without a `range`, the first frames with photons choose one.
    The pedestal corrects itself, unless a `gate` or a plain `threshold` asks for a moving average. Without darks,
    threshold="auto" starts it from the data.
    `gain` gives keV. `sensor`, a `region` or several, or a map of `regions` gives their spectra in place of the
    pixels', and `by` gives spectra for each group of frames.
    An array of clusters or photons needs the sensor's `shape`, unless `sensor` asks for one spectrum of it all.
    With an `output` the counts go to that file without being held, and the result maps it.
    """
    from ._calibrate import gain_option  # which imports this module

    options = pedestal_options(data, dark, pedestal, samples, mask) | {"output": path_text("output", output)}
    options |= {"bins": bins, "range": range_text("range", range, closed=True), "gate": gate, "force": force}
    options |= {"threshold": threshold, "common_mode": common_mode, "keep_hot": keep_hot, "lone": lone}
    options |= {"gain": None if gain is None else gain_option(gain, several=True), "hg0": hg0}
    options |= {"sensor": sensor, "by": by_option(by)} | region_options(region, regions)
    if (placed := is_photons(data)) or is_clusters(data):
        lists = (photons_option if placed else clusters_option)(cast(ClustersLike, data))
        options |= {"data": lists, "shape": shape_text(shape)}
        options |= {"device": device, "trace": trace}
    elif shape is not None:
        raise Error("`shape` applies only to clusters and photons")
    else:
        options |= frames_options(cast(FramesLike, data), device, threads, batch, trace)
    counted = run("hist", progress, *(["values"] if output is None else []), **options)
    summary = {key: value for key, value in counted["report"].items() if key != "measured_spectra"}
    if output is None:
        return Histogram._of(counted["report"], counted["values"], summary, counted.get("assembly"))
    described = call("describe histogram", path=output) if summary.get("peaks_of_lone_photons") else summary
    return Histogram._of(described, np.load(output, mmap_mode="r"), summary, counted.get("assembly"))
