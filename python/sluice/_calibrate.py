"""Gains, and frames in keV."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._bridge import Path, call, dense, is_path
from ._clusters import ClustersLike, cluster_inputs, is_clusters
from ._errors import Error
from ._frames import Device, FramesLike, open, paths_in, shape_argument
from ._histogram import Histogram
from ._pedestal import MaskLike, Pedestal, mask_argument
from ._progress import Progress


@dataclass(frozen=True, eq=False, kw_only=True)
class Calibration:
    """A photon of E keV gives offset + gain * E ADU above the noise peak. A pixel without a value is NaN."""

    gain: NDArray[np.float64]
    gain_error: NDArray[np.float64]
    offset: NDArray[np.float64] | None
    """None unless the lines have several energies."""
    noise: NDArray[np.float64]
    status: NDArray[np.uint8]
    """0 good, 1 empty, 2 no noise peak, 3 no photon peak, 4 noisy. So it serves as a mask."""


type Exposure = Histogram | ClustersLike
type GainLike = Calibration | Path | Sequence[Path] | ArrayLike
"""ADU per keV, as (rows, columns) or a JUNGFRAU's (3, rows, columns), or the files that --gain takes."""


def planes_argument(name: str, planes: GainLike, several_files: bool = False) -> Any:
    if isinstance(planes, Calibration):
        planes = planes.gain
    if len(paths_in(planes)) > 1 and not several_files:
        raise Error(f"`{name}` takes one file here, not several")
    return paths_in(planes) or dense(name, cast(ArrayLike, planes), np.float64, 2, 3)


def _exposure_argument(exposure: Exposure) -> dict[str, Any]:
    if is_path(exposure) and not is_clusters(exposure):
        exposure = Histogram.load(cast(Path, exposure))
    if isinstance(exposure, Histogram):
        return {"histogram": exposure}
    if not is_clusters(exposure):
        raise TypeError("calibrate takes a Histogram, clusters, or the file of either; sluice.histogram counts frames")
    if isinstance(exposure, list | tuple):
        raise TypeError("each exposure is one Histogram, array of clusters or file")
    return {"clusters": cluster_inputs(exposure)[0]}


def calibrate(
    spectra: Exposure | Sequence[Exposure],
    *,
    energy: float | Sequence[float],
    peak: float | Sequence[float] | None = None,
    shape: tuple[int, int] | None = None,
    threads: int | None = None,
    progress: Progress = None,
) -> Calibration:
    """Finds each pixel's gain from a histogram or clusters with lines of `energy` keV, as `sluice calibrate` does.

    Give one exposure with all lines, or a list with one for each. `peak` is roughly where each one's first line lies.
    """
    each = spectra if isinstance(spectra, list | tuple) else [spectra]
    energies = dense("energy", energy, np.float64).reshape(-1).tolist()
    lines = [energies] if len(each) == 1 else [[one] for one in energies]
    peaks = [0] * len(each) if peak is None else dense("peak", peak, np.float64).reshape(-1).tolist()
    if not 0 < len(each) == len(lines) == len(peaks):
        raise Error(f"{len(each)} exposures need as many energies, and as many peaks if any")
    exposures = [
        _exposure_argument(cast(Exposure, exposure)) | {"energies": own, "near": near}
        for exposure, own, near in zip(each, lines, peaks, strict=True)
    ]
    return Calibration(**call("calibrate", progress, exposures=exposures, shape=shape_argument(shape), threads=threads))


def energy(
    frames: FramesLike,
    *,
    pedestal: Pedestal | Path | ArrayLike,
    gain: GainLike,
    hg0: bool = False,
    photon_energy: float | None = None,
    mask: MaskLike = None,
    device: Device = "auto",
    threads: int | None = None,
    batch: int | None = None,
    progress: Progress = None,
) -> NDArray[np.float32]:
    """Returns frames in keV, or in photons of `photon_energy` keV, as `sluice energy` does. What is unknown is NaN."""
    if photon_energy == 0:
        raise Error("photon_energy cannot be 0")
    source = open(frames)
    arguments = {"gain": planes_argument("gain", gain, several_files=True), "mask": mask_argument(mask)}
    arguments["photon_energy"] = photon_energy
    if isinstance(pedestal, Pedestal):
        arguments["measured"] = pedestal
    else:
        planes = planes_argument("pedestal", pedestal)
        # As in a file of aare's, 0 says that a gain stage never occurred.
        arguments["pedestal"] = planes if isinstance(planes, list) else np.where(planes == 0, np.nan, planes)
    values = call("energy", progress, frames=source, hg0=hg0, device=device, threads=threads, batch=batch, **arguments)
    return cast(NDArray[np.float32], values.view(np.float32).reshape(source.shape))
