"""Events of any size, as connected pixels."""

from dataclasses import dataclass, field
from typing import Literal, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._bridge import Path, dense, is_path
from ._frames import Device, FramesLike, frames_options
from ._job import Held, Report, path_text, run
from ._pedestal import MaskLike, Pedestal, Threshold, pedestal_options
from ._progress import Progress

_EVENT = np.dtype(
    [("frame", "u8"), *((name, "f8") for name in ("x", "y", "energy", "max"))]
    + [("max_x", "u4"), ("max_y", "u4"), ("first", "i8"), ("size", "i8")]
)
_PIXEL = np.dtype([("x", "u4"), ("y", "u4"), ("value", "f8")])


@dataclass(frozen=True, eq=False, kw_only=True)
class Events:
    """What events() returns: the two arrays that `sluice events` writes."""

    table: NDArray[np.void] = field(repr=False)
    """A row for each event, with the fields frame, x, y, energy, max, max_x, max_y, first and size."""
    pixels: NDArray[np.void] = field(repr=False)
    """The x, y and value of their pixels. Those of an event are the `size` rows from its `first` on."""
    summary: Report = field(repr=False)


def noise_map_option(noise: Path | ArrayLike | None) -> Path | Held | None:
    if noise is None or is_path(noise):
        return cast(Path | None, noise)
    return Held("the noise map", {"noisemap": dense("noise_map", cast(ArrayLike, noise), np.float64, 2)})


def events(
    frames: FramesLike,
    *,
    dark: FramesLike | None = None,
    pedestal: Pedestal | Path | None = None,
    subtracted: bool = False,
    seed_sigma: float | None = None,
    seed_value: float | None = None,
    neighbour_sigma: float | None = None,
    neighbour_value: float | None = None,
    neighbours: Literal[4, 8] = 8,
    threshold: Threshold = "auto",
    noise_map: Path | ArrayLike | None = None,
    samples: int | None = None,
    mask: MaskLike = None,
    common_mode: str | None = None,
    keep_hot: bool = False,
    output: Path | None = None,
    force: bool = False,
    trace: Path | None = None,
    device: Device = "auto",
    threads: int | None = None,
    batch: int | None = None,
    progress: Progress = None,
) -> Events:
    """Finds events of any size, such as tracks, as `sluice events` does.

    With an `output` they go to its files without being held, and the result maps those.
    """
    found = run(
        "events",
        progress,
        *(["events"] if output is None else []),
        **frames_options(frames, device, threads, batch, trace),
        **pedestal_options(frames, dark, pedestal, samples, mask),
        subtracted=subtracted,
        seed_sigma=seed_sigma,
        seed_value=seed_value,
        neighbour_sigma=neighbour_sigma,
        neighbour_value=neighbour_value,
        neighbours=neighbours,
        threshold=threshold,
        common_mode=common_mode,
        keep_hot=keep_hot,
        noise_map=noise_map_option(noise_map),
        output=path_text("output", output),
        force=force,
    )
    summary = found["report"]
    if output is None:
        return Events(table=found["events"].view(_EVENT), pixels=found["pixels"].view(_PIXEL), summary=summary)
    table, pixels = (np.load(summary[name], mmap_mode="r") for name in ("output", "pixels_file"))
    return Events(table=table, pixels=pixels, summary=summary)
