"""Reads and writes .clust files."""

import bisect
import operator
import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .._bridge import Handle, Path, call, dense
from .._errors import Error
from .._messages import count_of, warn
from ._step import Step, frame_number_of
from ._vector import ClusterVector, Records, converted, joined, layout_of, record_dtype, records_of

_HEADER_BYTES = 8
_PIECE_CLUSTERS = 1 << 16  # read at a time where most may be dropped


@dataclass
class ROI:
    """The pixels with xmin <= x < xmax and ymin <= y < ymax."""

    xmin: int = 0
    xmax: int = 0
    ymin: int = 0
    ymax: int = 0

    def __iter__(self) -> Iterator[int]:
        return iter((self.xmin, self.xmax, self.ymin, self.ymax))

    def slice(self) -> tuple[Any, Any]:
        """Returns the index of these pixels in a frame."""
        return np.s_[self.ymin : self.ymax : 1, self.xmin : self.xmax : 1]


def _close_writer(writer: Handle, process: int) -> None:
    if process == os.getpid():
        call("close clust writer", writer=writer)


class ClusterFile:
    """A .clust file to read ("r"), replace ("w") or append to ("a"). Iterating gives chunks of `chunk_size`."""

    def __init__(
        self,
        fname: Path,
        cluster_size: Sequence[int] = (3, 3),
        dtype: DTypeLike = np.int32,
        chunk_size: int = 1000,
        mode: str = "r",
    ) -> None:
        if mode not in ("r", "w", "a"):
            raise Error(f"the mode is 'r', 'w' or 'a', not {mode!r}")
        self._name, self._record = os.fsdecode(fname), record_dtype(cluster_size, dtype)
        self._chunk_size, self._turn = chunk_size, threading.Lock()
        self._reader: Handle | None = None
        self._write: Step | None = None
        # What is left of the frame before position _next, unselected.
        self._next, self._left = 0, np.empty(0, self._record)
        self._selection: dict[str, Any] = {}
        self._select: Step | None = None
        self._scales: NDArray[np.float64] | None = None
        arguments: dict[str, Any] = layout_of(self._record) | {"path": os.path.join(os.getcwd(), self._name)}
        if mode == "r":
            opened = call("clust reader", **arguments)
            self._reader, self._read = opened["reader"], Step(opened["read"])
            # A memoryview gives plain ints, several times as fast as NumPy gives its scalars.
            self._numbers, self._starts = memoryview(opened["numbers"]), memoryview(opened["starts"])
            self._bytes = _HEADER_BYTES * len(self._numbers) + self._record.itemsize * self._starts[-1]
        else:
            opened = call("clust writer", append=mode == "a", **arguments)
            self._write, self._bytes = Step(opened["write"]), opened["bytes"]
            self._finish = weakref.finalize(self, _close_writer, opened["writer"], os.getpid())

    def set_roi(self, roi: ROI) -> None:
        """Keeps the clusters whose centre lies in the ROI."""
        self._choose(roi=[operator.index(end) for end in (roi.xmin, roi.xmax, roi.ymin, roi.ymax)])

    def set_noise_map(self, noise_map: ArrayLike) -> None:
        """Keeps a cluster if its centre, best 2x2 block and sum are above 1, 2 and 3 times the noise at its centre."""
        self._choose(noise=dense("noise_map", noise_map, np.float64, 2).copy())

    def _choose(self, **more: Any) -> None:
        self._select = Step(call("selector", **layout_of(self._record), **self._selection | more))
        self._selection |= more

    def set_gain_map(self, gain_map: ArrayLike) -> None:
        """Divides each value by its pixel's gain. Integer clusters become float32."""
        gain, size = dense("gain_map", gain_map, np.float64, 2), self._record["data"].shape[0]
        usable = (gain > 0) & np.isfinite(gain)
        if size == 2:
            raise Error(f"{self._name}: 2x2 clusters do not say which pixels they cover, so no gain map fits them")
        if not usable.all():
            pixels = count_of(np.count_nonzero(~usable), "pixel")
            warn(f"the gain map has no positive gain for {pixels}, whose values become 0")
        scales = np.pad(np.divide(1, gain, out=np.zeros_like(gain), where=usable), size // 2)
        self._scales = np.lib.stride_tricks.sliding_window_view(scales, (size, size))

    def read_frame(self) -> ClusterVector | None:
        """Returns the next frame, or None at the end."""
        with self._turn:
            self._check_reading()
            if len(self._left):
                raise RuntimeError(f"{self._name}: read_clusters has left a part of its last frame, so read that first")
            if self._next == len(self._numbers):
                return None
            return self._vector(self._selected(self._frames_up_to(self._next + 1)))

    def read_clusters(self, n_clusters: int) -> ClusterVector:
        """Returns the next so many clusters, or all that are left, under the number of the last frame read."""
        wanted, parts = operator.index(n_clusters), []
        if wanted < 0:
            raise Error(f"n_clusters cannot be {wanted}")
        with self._turn:
            self._check_reading()
            while wanted and (len(self._left) or self._next < len(self._numbers)):
                if not len(self._left):
                    most = self._starts[-1] + 1 if self._select is None else _PIECE_CLUSTERS
                    end = bisect.bisect_left(self._starts, self._starts[self._next] + min(wanted, most))
                    self._left = self._frames_up_to(min(end, len(self._numbers)))
                taken, self._left = self._left[:wanted], self._left[wanted:]
                parts.append(self._selected(taken))
                wanted -= len(parts[-1])
            return self._vector(joined(parts, self._record)) if parts else self._vector(self._left, numbered=False)

    def _check_reading(self) -> None:
        if self._reader is None:
            raise RuntimeError(f"{self._name} is not open for reading")

    def _frames_up_to(self, end: int) -> Records:
        records = np.empty(self._starts[end] - self._starts[self._next], self._record)
        self._read(records, self._next)
        self._next = end
        return records

    def _selected(self, records: Records) -> Records:
        if self._select is None:
            return records
        kept = self._select(records, self._numbers[self._next - 1])
        return records[:kept].view(np.uint8).copy().view(self._record)

    def _vector(self, records: Records, numbered: bool = True) -> ClusterVector:
        if self._scales is not None:
            x, y, (rows, cols, *size) = records["x"], records["y"], self._scales.shape
            if len(records) and (x.max() >= cols or y.max() >= rows):
                raise Error(f"{self._name}: clusters reach x={x.max()}, y={y.max()}, past the gain map's {rows, cols}")
            records = converted(records, record_dtype(size, "f8" if records["data"].dtype == np.float64 else "f4"))
            records["data"] *= self._scales[y, x]
        return ClusterVector._of(records, self._numbers[self._next - 1] if numbered else 0)

    def frames(self) -> Iterator[ClusterVector]:
        """Yields the remaining frames, empty ones too."""
        return iter(self.read_frame, None)

    def chunks(self, chunk_size: int | None = None) -> Iterator[ClusterVector]:
        """Yields the remaining clusters, so many at a time."""
        size = self._chunk_size if chunk_size is None else chunk_size
        if size < 1:
            raise Error(f"chunk_size must be at least 1, not {size}")
        return iter(lambda: chunk if (chunk := self.read_clusters(size)).size else None, None)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> ClusterVector:
        return next(self.chunks())

    def write_frame(self, clusters: ClusterVector) -> None:
        """Appends the clusters as one frame. They are in the file when this returns."""
        records, number = converted(records_of(clusters), self._record), frame_number_of(clusters.frame_number)
        with self._turn:
            if self._write is None:
                raise RuntimeError(f"{self._name} is not open for writing")
            self._bytes += self._write(records, number)

    def tell(self) -> int:
        """Returns the position in bytes."""
        if self._write is not None:
            return self._bytes
        self._check_reading()
        return _HEADER_BYTES * self._next + self._record.itemsize * (self._starts[self._next] - len(self._left))

    def estimate_n_clusters(self) -> int:
        """Returns the file's size in records, which its frames' headers raise above the true count."""
        return self._bytes // self._record.itemsize

    def close(self) -> None:
        with self._turn:
            self._reader = None
            if self._write is not None:
                self._write = None
                self._finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
