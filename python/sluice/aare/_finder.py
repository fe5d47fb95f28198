"""The finder, one frame at a time."""

import operator
import threading
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .._bridge import call
from .._errors import Error
from ._step import Step, frame_number_of, raw_frame_of
from ._vector import ClusterVector, Records, converted, joined, layout_of, record_dtype


class Engine:
    """Go's frameFinder, which its users call one at a time."""

    def __init__(
        self,
        image_size: Sequence[int],
        cluster_size: Sequence[int] = (3, 3),
        dtype: DTypeLike = np.int32,
        sigma: float = 5,
        samples: int = 1000,
        threads: int = 1,
    ) -> None:
        rows, cols = self.shape = tuple(map(operator.index, image_size))
        self.record, self.sigma, self.samples = record_dtype(cluster_size, dtype), float(sigma), samples
        self._found = record_dtype(cluster_size, np.int32 if np.dtype(dtype).kind == "i" else np.float32)
        if threads < 1:
            raise Error(f"n_threads must be at least 1, not {threads}")
        self._arguments = layout_of(self._found)
        self._arguments |= {"shape": {"rows": rows, "cols": cols}, "threads": threads}
        self.turn = threading.RLock()
        self.clear()

    def clear(self) -> None:
        with self.turn:
            made = call("frame finder", sigma=self.sigma, samples=self.samples, **self._arguments)
            steps = [Step(made[name]) for name in ("dark", "lacking", "find", "take")]
            self._finder, self._ready = made["finder"], False
            self._dark, self._lacking, self._find, self._take = steps

    @property
    def ready(self) -> bool:
        """Go counts the darks, since Ctrl-C could come between a step and a count of it here."""
        with self.turn:
            self._ready = self._ready or self._lacking(np.empty(0)) == 0
            return self._ready

    def check_ready(self) -> None:
        if not (self._ready or self.ready):
            darks = self.samples - self._lacking(np.empty(0))
            raise RuntimeError(f"the pedestal is not ready: it has {darks} of its {self.samples} dark frames")

    def push(self, frame: ArrayLike) -> None:
        raw = raw_frame_of(frame, self.shape)
        with self.turn:
            self._dark(raw)

    def find(self, frame: ArrayLike, number: int) -> Records:
        raw = raw_frame_of(frame, self.shape)
        with self.turn:
            self.check_ready()
            records = np.empty(self._find(raw, number), self._found)
            self._take(records)
        return converted(records, self.record)

    def set_threshold(self, sigma: float) -> None:
        with self.turn:
            call("frame finder threshold", finder=self._finder, sigma=float(sigma))
            self.sigma = float(sigma)

    def planes(self) -> dict[str, NDArray[np.float64]]:
        """Returns the pedestal's mean and noise."""
        with self.turn:
            self.check_ready()
            return cast(dict[str, Any], call("frame finder pedestal", finder=self._finder))


class Finder:
    """What ClusterFinder and ClusterFinderMT have in common."""

    _engine: Engine

    def push_pedestal_frame(self, frame: ArrayLike) -> None:
        """Adds a dark frame. The first min_pedestal_samples set the threshold, and later ones update every pixel."""
        self._engine.push(frame)

    def clear_pedestal(self) -> None:
        """Forgets the pedestal, which then needs its dark frames again."""
        self._engine.clear()

    def update_threshold(self) -> None:
        """Sets the threshold from the present noise. It stays fixed otherwise."""
        self._engine.check_ready()
        self._engine.set_threshold(self._engine.sigma)


class ClusterFinder(Finder):
    """Finds the photons in frames of `image_size`, which is (rows, columns). `capacity` has no effect."""

    def __init__(
        self,
        image_size: Sequence[int],
        *,
        cluster_size: Sequence[int] = (3, 3),
        n_sigma: float = 5,
        dtype: DTypeLike = np.int32,
        capacity: int = 1024,
        min_pedestal_samples: int = 1000,
    ) -> None:
        self._engine = Engine(image_size, cluster_size, dtype, n_sigma, min_pedestal_samples)
        self._found: list[Records] = []
        self._number = 0

    def find_clusters(self, frame: ArrayLike, frame_number: int = 0) -> None:
        """Adds a frame's clusters to those that steal_clusters will return."""
        number = frame_number_of(frame_number)
        with self._engine.turn:
            records = self._engine.find(frame, number)
            self._number = number
            if len(records):
                self._found.append(records)

    def steal_clusters(self, realloc_same_capacity: bool = False) -> ClusterVector:
        """Returns the clusters since the last call, under the number of the last frame."""
        with self._engine.turn:
            clusters = ClusterVector._of(joined(self._found, self._engine.record), self._number)
            self._found, self._number = [], 0
        return clusters

    @property
    def pedestal_ready(self) -> bool:
        return self._engine.ready

    @property
    def pedestal(self) -> NDArray[np.float64]:
        return self._engine.planes()["mean"]

    @property
    def noise(self) -> NDArray[np.float64]:
        return self._engine.planes()["noise"]

    @property
    def nSigma(self) -> float:
        """The threshold in units of the noise. Setting it takes the present noise."""
        return self._engine.sigma

    @nSigma.setter
    def nSigma(self, sigma: float) -> None:
        self._engine.set_threshold(sigma)
