"""Runs of the synthetic reference sensor that share their photons and noise, and differ only in a flaw."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

FLUX = 0.012
ADU_PER_KEV = 147
K_ALPHA = 8.05 * ADU_PER_KEV


class Scenes:
    """The same call gives the same frames, whatever was asked before."""

    def __init__(self, reference: Any, shape: tuple[int, int], seed: int = 1, **sensor: float) -> None:
        self.sensor, self.shape, self.seed = reference.Sensor(seed, shape, **sensor), shape, seed

    def _seeded(self, *stream: int) -> Any:
        self.sensor.rng = np.random.default_rng([self.seed, *stream])
        return self.sensor

    def light(self, frames: int, flux: ArrayLike = FLUX, **lines: Any) -> NDArray[np.float64]:
        return self._seeded(1).light(frames, flux, **lines)

    def data(self, frames: int, shift: ArrayLike = 0, photons: NDArray[np.float64] | None = None) -> NDArray[np.uint16]:
        photons = self.light(frames) if photons is None else photons
        return self._seeded(2).read(frames, photons, shift)

    def darks(self, frames: int = 1000, shift: ArrayLike = 0, flux: float = 0) -> NDArray[np.uint16]:
        photons = self._seeded(3).light(frames, flux)
        return self._seeded(4).read(frames, photons, shift)

    def wander(self, frames: int, sigma: float, group: tuple[int, int], draw: int = 0) -> NDArray[np.float32]:
        return self._seeded(5, draw).wander(frames, sigma, group).astype(np.float32)

    def scatter(self, sigma: float) -> NDArray[np.float32]:
        """A plane of normal values."""
        return self._seeded(6).rng.normal(0, sigma, self.shape).astype(np.float32)

    def drift(self, frames: int, rate: float) -> NDArray[np.float32]:
        """The pixels' rates differ by 30%."""
        return np.arange(frames, dtype=np.float32)[:, None, None] * rate * (1 + self.scatter(0.3))


def step(frames: int, position: int, height: float) -> NDArray[np.float32]:
    return (height * (np.arange(frames) >= position)).astype(np.float32)[:, None, None]


class Peak(NamedTuple):
    count: float
    position: float
    width: float

    @classmethod
    def of(cls, energies: NDArray[Any]) -> "Peak":
        """The count is of all, and the rest of those near the median, wherever a flaw has moved that."""
        near = energies[abs(energies - np.median(energies)) < 250]
        return cls(len(energies), near.mean(), near.std())

    def against(self, clean: "Peak") -> "Peak":
        return Peak(*(float(own / other - 1) for own, other in zip(self, clean, strict=True)))

    def is_right(self) -> bool:
        """For a result of against()."""
        return abs(self.count) < 0.02 and abs(self.position) < 0.004 and abs(self.width) < 0.05


def peak_of(clusters: NDArray[np.void], first: int = 0, end: float = np.inf) -> Peak:
    chosen = clusters[(clusters["frame"] >= first) & (clusters["frame"] < end)]
    return Peak.of(chosen["data"].sum((1, 2), dtype=np.float64))
