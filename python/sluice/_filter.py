"""Chains of 8-bit image filters."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

from ._bridge import call, closed_interval
from ._frames import Device, FramesLike, open
from ._progress import Progress


def filter(
    frames: FramesLike,
    chain: str,
    *,
    scale: tuple[float, float] | None = None,
    device: Device = "auto",
    threads: int | None = None,
    batch: int | None = None,
    progress: Progress = None,
) -> NDArray[np.uint8]:
    """Returns (frames, rows, columns) after a chain such as "blur,sobel,threshold=96", as `sluice filter` does.

    Frames that are not uint8 need a `scale`: the (low, high) that is cut into 256 levels.
    """
    source, ends = open(frames), closed_interval("scale", scale)
    values = call(
        "filter", progress, frames=source, chain=chain, scale=ends, device=device, threads=threads, batch=batch
    )
    return cast(NDArray[np.uint8], values.reshape(source.shape))
