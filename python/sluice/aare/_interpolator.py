"""Places photons within their pixels, by the user's histogram of a flat field."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._bridge import Handle, call, dense
from .._errors import Error
from .._messages import count_of, warn
from ._eta import Eta
from ._tables import Floats, stretched, tables_of
from ._vector import ClusterVector, Records, eta_dtype, measured, record_arguments, record_dtype, records_of

_PHOTON = np.dtype([("x", "f8"), ("y", "f8"), ("energy", "f8")])
_ETA = eta_dtype(np.float64)
_ALL_ENERGIES = -1


def _edges(name: str, values: ArrayLike) -> Floats:
    edges = dense(name, values, np.float64, 1).copy()
    if len(edges) < 2 or not (np.diff(edges) > 0).all() or not (name == "ebins" or np.isfinite(edges).all()):
        raise Error(f"{name} must be the rising edges of at least one bin")
    return edges


class Interpolator:
    """Interpolator([etacube,] xbins, ybins, ebins) takes a histogram over (eta x, eta y, energy), and its edges."""

    def __init__(self, *arrays: ArrayLike, **named: ArrayLike) -> None:
        names = ("etacube", "xbins", "ybins", "ebins")[len(arrays) + len(named) == 3 :]
        given = dict(zip(names, arrays, strict=False)) | named
        if len(arrays) + len(named) != len(names) or set(given) != set(names):
            raise TypeError("Interpolator takes etacube, xbins, ybins and ebins, or the last three")
        self._x, self._y, self._energy = (_edges(name, given[name]) for name in names[-3:])
        self._cube: Floats | None = None
        if "etacube" in given:
            self._learn(given["etacube"], "conditional")

    def rosenblatttransform(self, etacube: ArrayLike) -> None:
        """Ranks eta x among all photons from now on, and eta y among those with that eta x."""
        self._learn(etacube, "rosenblatt")

    def _learn(self, etacube: ArrayLike, transform: str) -> None:
        cube = dense("etacube", etacube, np.float64, 3)
        shape = (len(self._x) - 1, len(self._y) - 1, len(self._energy) - 1)
        if cube.shape != shape:
            raise Error(f"etacube has the shape {cube.shape}, but its edges are those of {shape}")
        if not (cube.min() >= 0 and 0 < cube.sum() < np.inf):
            raise Error("etacube must hold photons, as finite counts that are not negative")
        self._cube, self._transform, self._taught = cube.copy(), transform, cube.any((0, 1))
        self._tables: dict[tuple[str, int], Handle] = {}

    def _learnt(self) -> Floats:
        if self._cube is None:
            raise RuntimeError("this Interpolator has no etacube; give it one, or call rosenblatttransform")
        return self._cube

    def _table(self, kind: str, energy_bin: int) -> Handle:
        if (kind, energy_bin) not in self._tables:
            counts = self._learnt().sum(2) if energy_bin == _ALL_ENERGIES else self._learnt()[..., energy_bin]
            self._tables[kind, energy_bin] = tables_of(counts, self._x, self._y, kind, self._transform)
        return self._tables[kind, energy_bin]

    def _bins(self, energies: Floats) -> NDArray[np.intp]:
        self._learnt()
        if outside := np.count_nonzero(~((energies >= self._energy[0]) & (energies <= self._energy[-1]))):
            warn(f"{outside} of {len(energies)} photons lie outside ebins, and are placed by the nearest energy bin")
        return self._energy[1:-1].searchsorted(energies, "right")

    def _place(self, records: Records, etas: NDArray[np.void], kind: str, bins: NDArray[np.intp]) -> NDArray[np.void]:
        """Returns the photons, and spoils the etas."""
        self._learnt()
        photons, used = np.empty(len(records), _PHOTON), np.bincount(bins, minlength=len(self._taught)) > 0
        photons["energy"], unknown = etas["sum"], np.isnan(etas["x"]) | np.isnan(etas["y"])
        etas["x"], etas["y"] = stretched(etas["x"], self._x, kind), stretched(etas["y"], self._y, kind)
        tables = [self._table(kind, int(at) if self._taught[at] else _ALL_ENERGIES) for at in np.flatnonzero(used)]
        into, which = photons.view(np.float64), (np.cumsum(used) - 1)[bins]
        call("place", etas=etas.view(np.uint8), tables=tables, which=which, into=into, **record_arguments(records))
        photons["x"][unknown] = photons["y"][unknown] = np.nan
        return photons

    def _interpolate(self, clusters: ClusterVector, method: str) -> NDArray[np.void]:
        records = records_of(clusters)
        etas = measured(records, method, np.float64)
        return self._place(records, etas, method[-4:], self._bins(etas["sum"]))

    def interpolate(
        self, cluster_vector: ClusterVector, etas: NDArray[np.void] | Sequence[Eta] | None = None
    ) -> NDArray[np.void]:
        """Returns x, y and energy of each cluster by eta2, or by the given etas. Pixel x covers [x, x + 1).

        Given etas are of the cube's kind: eta2 if its photons lie around 1/2, and eta3 if around 0.
        """
        if etas is None:
            return self._interpolate(cluster_vector, "eta2")
        records = records_of(cluster_vector)
        if len(etas) != len(records):
            raise Error(f"got {count_of(len(etas), 'eta')} for {count_of(len(records), 'cluster')}")
        if isinstance(etas, np.ndarray) and etas.dtype.names:
            values = etas[["x", "y", "c", "sum"]].astype(_ETA).reshape(len(records))
        else:
            values = np.array([(eta.x, eta.y, int(eta.c), eta.sum) for eta in cast(Sequence[Eta], etas)], _ETA)
        if ((values["c"] < 0) | (values["c"] > 3)).any():
            raise Error("the corner of an eta is 0, 1, 2 or 3")
        middle = np.average(self._x[:-1] + self._x[1:], weights=self._learnt().sum((1, 2))) / 2
        return self._place(records, values, "eta2" if middle > 0.25 else "eta3", self._bins(values["sum"]))

    def interpolate_full_eta2(self, cluster_vector: ClusterVector) -> NDArray[np.void]:
        return self._interpolate(cluster_vector, "full-eta2")

    def interpolate_eta3(self, cluster_vector: ClusterVector) -> NDArray[np.void]:
        return self._interpolate(cluster_vector, "eta3")

    def interpolate_cross_eta3(self, cluster_vector: ClusterVector) -> NDArray[np.void]:
        return self._interpolate(cluster_vector, "cross-eta3")

    def _ranks(self, x: ArrayLike, y: ArrayLike, bins: ArrayLike) -> NDArray[np.void]:
        """Ranks are the positions by eta3 within the pixel at the origin."""
        x, y, bins = np.broadcast_arrays(x, y, bins)
        etas = np.zeros(x.size, _ETA)
        etas["x"], etas["y"] = x.ravel(), y.ravel()
        origins = np.zeros(x.size, record_dtype((2, 2), np.int16))
        return self._place(origins, etas, "eta3", bins.ravel()).reshape(x.shape)

    def transform_eta_values(self, Eta: Eta) -> tuple[float, float]:
        """Returns the ranks of one eta, from 0 to 1."""
        ranks = self._ranks(Eta.x, Eta.y, self._bins(np.array([Eta.sum], np.float64)))[0]
        return float(ranks["x"]), float(ranks["y"])

    def _ranks_of_bins(self, axis: str) -> Floats:
        if self._cube is None:
            return np.empty((0, 0, 0))
        x, y = ((edges[:-1] + edges[1:]) / 2 for edges in (self._x, self._y))
        return np.stack([self._ranks(x[:, np.newaxis], y, at)[axis] for at in range(len(self._taught))], axis=-1)

    def get_ietax(self) -> Floats:
        """Returns the rank of eta x in the middle of each of the cube's bins."""
        return self._ranks_of_bins("x")

    def get_ietay(self) -> Floats:
        """Returns the rank of eta y in the middle of each of the cube's bins."""
        return self._ranks_of_bins("y")
