"""A running pedestal on its own, without a finder around it."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .._errors import Error
from .._messages import count_of
from .._pedestal import pedestal
from ._finder import Engine
from ._step import frame_of, raw_frame_of

_ABSENT = np.uint16(0xFFFF)


class Pedestal:
    """Each pixel's mean and noise: of the first n_samples frames, and then as a moving average with that memory.

    `frame - pedestal` subtracts the mean.
    """

    def __init__(self, rows: int, cols: int, n_samples: int = 1000, dtype: DTypeLike = np.float64) -> None:
        self._dtype = np.dtype(dtype)
        if self._dtype.name not in ("float64", "float32", "int16"):
            raise Error(f"a pedestal's dtype is float64, float32 or int16, not {self._dtype}")
        self._engine = Engine((rows, cols), samples=operator.index(n_samples))
        # The engine has no pedestal before its last dark, so until then the darks are kept.
        self._darks: list[NDArray[np.uint16]] = []
        self._planes: dict[str, NDArray[np.float64]] | None = None

    @property
    def rows(self) -> int:
        return self._engine.shape[0]

    @property
    def cols(self) -> int:
        return self._engine.shape[1]

    @property
    def n_samples(self) -> int:
        return self._engine.samples

    def push(self, frame: ArrayLike) -> None:
        raw = raw_frame_of(frame, self._engine.shape)
        with self._engine.turn:
            self._planes = None
            self._engine.push(raw)
            if self._engine.ready:
                self._darks.clear()
            else:
                self._darks.append(raw.copy())

    def push_with_threshold(self, frame: ArrayLike, threshold: ArrayLike) -> None:
        """Updates the pixels that lie less than their threshold from the mean. The first n_samples must be in."""
        raw, limits = raw_frame_of(frame, self._engine.shape), frame_of(threshold, self._engine.shape)
        with self._engine.turn:
            self._engine.check_ready()
            self.push(np.where(np.abs(raw - self._plane("mean")) < limits, raw, _ABSENT))

    def clear(self) -> None:
        with self._engine.turn:
            self._engine.clear()
            self._darks, self._planes = [], None

    def _plane(self, name: str) -> NDArray[np.float64]:
        with self._engine.turn:
            if self._planes is None:
                self._planes = self._engine.planes() if self._engine.ready else self._planes_so_far()
            return self._planes[name]

    def _planes_so_far(self) -> dict[str, NDArray[np.float64]]:
        if len(self._darks) < 2:
            raise RuntimeError(f"the pedestal has {count_of(len(self._darks), 'frame')}, and needs at least 2")
        measured = pedestal(self._darks, samples=self.n_samples, threshold="track", progress=False)
        return {"mean": measured.mean, "noise": measured.noise}

    def mean(self) -> NDArray[Any]:
        return self._plane("mean").astype(self._dtype)

    def std(self) -> NDArray[Any]:
        return self._plane("noise").astype(self._dtype)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a Pedestal gives its mean only as a copy")
        return np.asarray(self.mean(), dtype)


Pedestal_d = Pedestal


class Pedestal_f(Pedestal):
    def __init__(self, rows: int, cols: int, n_samples: int = 1000) -> None:
        super().__init__(rows, cols, n_samples, np.float32)


class Pedestal_i16(Pedestal):
    def __init__(self, rows: int, cols: int, n_samples: int = 1000) -> None:
        super().__init__(rows, cols, n_samples, np.int16)
