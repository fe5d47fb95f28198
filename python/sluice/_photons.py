"""Structured arrays of photons."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._bridge import Path, call, is_path
from ._errors import Error
from ._job import Held
from ._progress import Progress

type Photons = NDArray[np.void]
"""A row for each photon, with the fields frame, x, y, energy and shared."""

type PhotonsLike = Photons | Path

PHOTON = np.dtype([("frame", "u8"), ("x", "f8"), ("y", "f8"), ("energy", "f8"), ("shared", "u1")])


def is_photon_array(value: object) -> bool:
    names = value.dtype.names or () if isinstance(value, np.ndarray) else ()
    return "energy" in names and "data" not in names


def is_photons(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and is_photons(value[0])
    return bool(call("kind", path=value) == "photons") if is_path(value) else is_photon_array(value)


def photons_option(photons: PhotonsLike | Sequence[PhotonsLike]) -> Held:
    """Returns a job's arguments for one file or array, or for several."""
    each = photons if isinstance(photons, list | tuple) else [photons]
    names = [one if is_path(one) else "the array of photons" for one in each]
    return Held(names, {"photons": [None if is_path(one) else photon_input(one) for one in each]})


def photon_input(photons: Any) -> NDArray[np.uint8]:
    """Returns Go's photonRows."""
    if not is_photon_array(photons) or not {"frame", "x", "y"} <= set(photons.dtype.names) or photons.ndim != 1:
        raise TypeError("photons are a file, or a 1-D structured array with the fields frame, x, y and energy")
    if photons.dtype != PHOTON:
        given, photons = photons, np.ones(len(photons), PHOTON)
        for name in set(PHOTON.names or ()) & set(given.dtype.names):
            photons[name] = given[name]
            if not np.array_equal(photons[name], given[name], equal_nan=True):
                raise Error(f"the photons' {name} does not fit {PHOTON[name]}")
    return np.ascontiguousarray(photons).view(np.uint8)


def read_photons(path: Path, *, progress: Progress = None) -> Photons:
    """Reads a .parquet, .npy or HDF5 list of photons."""
    photons: Photons = call("read photons", progress, path=path)["rows"].view(PHOTON)
    return photons
