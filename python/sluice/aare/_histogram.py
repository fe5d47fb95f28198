"""A spectrum for each pixel, filled one frame at a time."""

import abc
import itertools
import operator
import os
import threading
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _frames
from .._bridge import Handle, Path, call
from .._errors import Error
from .._messages import warn
from .._pedestal import Pedestal
from ._file import File
from ._finder import Engine
from ._step import frame_of, raw_frame_of

_BATCH_BYTES, _BATCH_FRAMES = 32 << 20, 256  # a pixel's bins are fetched into the cache once for each batch


class _Histogram(abc.ABC):
    _frame_type: ClassVar[DTypeLike]
    _count_type: ClassVar[DTypeLike]
    _axis_type: ClassVar[DTypeLike]

    def __init__(self, rows: int, cols: int, n_bins: int, xmin: float, xmax: float, n_threads: int) -> None:
        self._shape = (operator.index(rows), operator.index(cols))
        self._axis: dict[str, Any] = {"bins": operator.index(n_bins), "lo": float(xmin), "hi": float(xmax)}
        if min(*self._shape, n_bins, n_threads) < 1 or not -np.inf < xmin < xmax < np.inf:
            raise Error("rows, cols, n_bins and n_threads must be at least 1, and xmin and xmax finite and rising")
        frames = _BATCH_BYTES // (rows * cols * np.dtype(self._frame_type).itemsize)
        self._batch = np.empty((min(max(frames, 1), _BATCH_FRAMES), *self._shape), self._frame_type)
        self._queued, self._threads, self._turn = 0, n_threads, threading.RLock()

    @abc.abstractmethod
    def _filler(self) -> Handle: ...

    def _new_filler(self, **options: Any) -> Handle:
        queue = _frames.open(self._batch)
        return cast(Handle, call("filler", queue=queue, threads=self._threads, **self._axis, **options))

    def _queue(self, frame: NDArray[Any]) -> None:
        with self._turn:
            place = self._queued % len(self._batch)
            if place == 0:
                self.flush()
            self._batch[place] = frame
            self._queued += 1

    def flush(self) -> None:
        """Counts the frames that are queued."""
        with self._turn:
            if self._queued:
                call("fill queued", filler=self._filler(), queued=self._queued)

    def values(self) -> NDArray[Any]:
        """Returns the counts, as (rows, cols, n_bins). Where they outgrow their type, they come as uint32."""
        shape, dtype = (*self._shape, self._axis["bins"]), np.dtype(self._count_type)
        with self._turn:
            self.flush()
            counts = call("filler counts", filler=self._filler(), bytes=4 * shape[0] * shape[1] * shape[2])
        counts = counts.view(np.uint32).reshape(shape)
        if dtype.itemsize < 4 and counts.max() >= 256**dtype.itemsize:
            warn(f"a bin holds {counts.max()} counts, which {dtype} cannot, so the values are uint32")
            dtype = counts.dtype
        return cast(NDArray[Any], counts.astype(dtype, copy=False))

    def bin_edges(self) -> NDArray[Any]:
        return np.linspace(self._axis["lo"], self._axis["hi"], self._axis["bins"] + 1, dtype=self._axis_type)

    def bin_centers(self) -> NDArray[Any]:
        edges = self.bin_edges()
        return cast(NDArray[Any], (edges[:-1] + edges[1:]) / 2)


class PixelHistogram(_Histogram):
    """Counts each pixel's values in n_bins equal bins over [xmin, xmax). `max_pending` has no effect."""

    _frame_type = _axis_type = np.float64
    _count_type: ClassVar[DTypeLike] = np.float64

    def __init__(
        self, *, rows: int, cols: int, n_bins: int, xmin: float, xmax: float, n_threads: int = 1, max_pending: int = 16
    ) -> None:
        super().__init__(rows, cols, n_bins, xmin, xmax, n_threads)
        self._counts = self._new_filler()

    def _filler(self) -> Handle:
        return self._counts

    def fill_async(self, image: ArrayLike) -> None:
        """Queues a copy of a frame."""
        self._queue(frame_of(image, self._shape))


PixelHistogram_d = PixelHistogram


class PixelHistogram_f(PixelHistogram):
    _count_type = np.float32


class PixelHistogram_u8(PixelHistogram):
    _count_type = np.uint8


class PixelHistogram_u16(PixelHistogram):
    _count_type = np.uint16


class PixelHistogram_u32(PixelHistogram):
    _count_type = np.uint32


class PixelHistogram_u64(PixelHistogram):
    _count_type = np.uint64


class PedestalTrackingPixelHistogram(_Histogram):
    """Counts each pixel's values less its pedestal, which those within n_sigma times the noise update.

    The pedestal needs 1000 dark frames. They and n_sigma are settled once the first frame is counted.
    """

    _frame_type, _count_type, _axis_type = np.uint16, np.uint16, np.float32

    def __init__(
        self,
        *,
        rows: int,
        cols: int,
        n_bins: int,
        xmin: float,
        xmax: float,
        n_threads: int = 1,
        max_pending: int = 16,
        n_sigma: float = 1.0,
    ) -> None:
        super().__init__(rows, cols, n_bins, xmin, xmax, n_threads)
        self._darks, self._gate = Engine(self._shape), float(n_sigma)
        self._counts: Handle | None = None

    def _filler(self) -> Handle:
        with self._turn:
            if self._counts is None:
                planes = self._darks.planes()
                pedestal = Pedestal(planes["mean"], planes["noise"], samples=self._darks.samples)
                self._counts = self._new_filler(pedestal=pedestal, gate=self._gate if self._gate > 0 else 0)
            return self._counts

    def _check_unstarted(self, change: str) -> None:
        if self._counts is not None:
            raise RuntimeError(f"{change} must come before the first frame is counted; start another histogram")

    @property
    def n_sigma(self) -> float:
        """The gate for updating the pedestal. 0 turns that off."""
        return self._gate

    @n_sigma.setter
    def n_sigma(self, gate: float) -> None:
        if gate != self._gate:
            self._check_unstarted("a change of n_sigma")
        self._gate = float(gate)

    def push_pedestal_no_update(self, frame: ArrayLike) -> None:
        self._check_unstarted("dark frames")
        self._darks.push(frame)

    def update_mean(self) -> None:
        """Checks that the pedestal is ready. The gate keeps the noise of the darks."""
        self._darks.check_ready()

    def process_pedestal_file(self, fname: Path, max_frames: int = -1, verbose: bool = False) -> None:
        for frame in itertools.islice(File(fname), None if max_frames < 0 else max_frames):
            self.push_pedestal_no_update(frame)
        self.update_mean()

    def pedestal_mean(self) -> NDArray[np.float32]:
        """Returns the mean of the darks, from which the tracking starts."""
        return self._darks.planes()["mean"].astype(np.float32)

    def values(self) -> NDArray[Any]:
        if self._counts is None:
            return np.zeros((*self._shape, self._axis["bins"]), self._count_type)
        return super().values()

    def fill_async(self, image: ArrayLike) -> None:
        """Queues a copy of a frame."""
        raw = raw_frame_of(image, self._shape)
        self._filler()
        self._queue(raw)

    def fill_from_file(
        self,
        fname: Path,
        max_frames: int = -1,
        verbose: bool = False,
        reader_threads: int = 2,
        reader_chunk_size: int = 4,
    ) -> None:
        """Counts a file's frames. `verbose` shows the progress, and the readers are chosen for you."""
        frames = _frames.open(os.fsdecode(fname))._slice(0, None if max_frames < 0 else max_frames)
        with self._turn:
            self.flush()
            call("fill", bool(verbose), filler=self._filler(), frames=frames)
