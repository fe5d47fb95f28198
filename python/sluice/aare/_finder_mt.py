"""The finder on several threads, and what receives its clusters."""

import collections
import weakref
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .._bridge import Path
from .._messages import count_of, warn
from ._cluster_file import ClusterFile
from ._finder import Engine, Finder
from ._step import frame_number_of
from ._vector import ClusterVector


def _report_unclaimed(frames: collections.deque[ClusterVector]) -> None:
    if clusters := sum(frame.size for frame in frames):
        lost, are = count_of(clusters, "cluster"), "is" if clusters == 1 else "are"
        warn(f"{lost} of a ClusterFinderMT reached no ClusterCollector or ClusterFileSink, and {are} lost")


class ClusterFinderMT(Finder):
    """A ClusterFinder whose threads share the rows of each frame, so their number changes no cluster.

    A call returns when its work is done, which leaves nothing for start, stop and sync to do.
    Clusters wait here until there is a ClusterCollector or a ClusterFileSink.
    """

    def __init__(
        self,
        image_size: Sequence[int],
        *,
        cluster_size: Sequence[int] = (3, 3),
        dtype: DTypeLike = np.int32,
        n_sigma: float = 5,
        capacity: int = 1024,
        n_threads: int = 3,
        min_pedestal_samples: int = 1000,
    ) -> None:
        self._engine = Engine(image_size, cluster_size, dtype, n_sigma, min_pedestal_samples, n_threads)
        self._waiting: collections.deque[ClusterVector] = collections.deque()
        self._receive: Callable[[ClusterVector], None] | None = None
        weakref.finalize(self, _report_unclaimed, self._waiting)

    def find_clusters(self, frame: ArrayLike, frame_number: int = 0) -> None:
        """Passes a frame's clusters to the collector or the sink."""
        number = frame_number_of(frame_number)
        with self._engine.turn:
            self._waiting.append(ClusterVector._of(self._engine.find(frame, number), number))
            self._deliver()

    def _deliver(self) -> None:
        while self._waiting and self._receive is not None:
            self._receive(self._waiting.popleft())

    @property
    def cluster_size(self) -> tuple[int, ...]:
        return self._engine.record["data"].shape

    def pedestal_ready(self) -> bool:
        return self._engine.ready

    def pedestal(self, thread_index: int = 0) -> NDArray[np.float64]:
        """Returns the one pedestal of all threads."""
        return self._engine.planes()["mean"]

    def noise(self, thread_index: int = 0) -> NDArray[np.float64]:
        return self._engine.planes()["noise"]

    def set_nSigma(self, nSigma: float) -> None:
        self._engine.set_threshold(nSigma)

    def sync(self) -> None:
        """Waits for a call that another thread has under way."""
        with self._engine.turn:
            pass

    start = stop = sync


class _Receiver:
    """Takes a finder's frames in order, until it is stopped or a newer receiver takes over."""

    def __init__(self, finder: ClusterFinderMT, receive: Callable[[ClusterVector], None]) -> None:
        self._finder, self._receive = finder, receive
        with finder._engine.turn:
            if finder._receive is not None:
                warn("the finder's earlier collector or sink was not stopped, and gets no more clusters")
            finder._receive = receive
            finder._deliver()

    def stop(self) -> None:
        with self._finder._engine.turn:
            if self._finder._receive is self._receive:
                self._finder._receive = None


def _checked(finder: ClusterFinderMT) -> ClusterFinderMT:
    if not isinstance(finder, ClusterFinderMT):
        raise TypeError(f"clusters are received from a ClusterFinderMT of sluice.aare, not a {type(finder).__name__}")
    return finder


class ClusterCollector(_Receiver):
    """Keeps a finder's clusters in memory. They have the finder's dtype."""

    def __init__(self, clusterfindermt: ClusterFinderMT, dtype: DTypeLike = np.int32) -> None:
        self._frames: list[ClusterVector] = []
        super().__init__(_checked(clusterfindermt), self._frames.append)

    def steal_clusters(self) -> list[ClusterVector]:
        """Returns a ClusterVector for each frame since the last call."""
        with self._finder._engine.turn:
            frames, self._frames[:] = self._frames[:], []
        return frames


class ClusterFileSink(_Receiver):
    """Writes a finder's clusters to a file, which it replaces. They have the finder's dtype."""

    def __init__(self, clusterfindermt: ClusterFinderMT, cluster_file: Path, dtype: DTypeLike = np.int32) -> None:
        values = _checked(clusterfindermt)._engine.record["data"]
        self._file = ClusterFile(cluster_file, values.shape, values.base, mode="w")
        super().__init__(clusterfindermt, self._file.write_frame)

    def stop(self) -> None:
        super().stop()
        self._file.close()
