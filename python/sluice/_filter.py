"""Chains of 8-bit image filters."""

from typing import Any

from ._bridge import Path
from ._frames import Device, FramesLike, make_frames
from ._job import range_text
from ._progress import Progress


def filter(
    frames: FramesLike,
    chain: str,
    *,
    scale: tuple[float, float] | None = None,
    output: Path | None = None,
    force: bool = False,
    trace: Path | None = None,
    device: Device = "auto",
    threads: int | None = None,
    batch: int | None = None,
    progress: Progress = None,
) -> Any:
    """Returns uint8 frames after a chain such as "blur,sobel,threshold=96", as `sluice filter` does.

    Frames that are not uint8 need a `scale`: the (low, high) that is cut into 256 levels.
    With an `output` the frames go to that file without being held, and the result is the command's report.
    """
    options = {"chain": chain, "scale": range_text("scale", scale, closed=True), "force": force}
    return make_frames("filter", frames, "uint8", output, (device, threads, batch, trace), progress, options)
