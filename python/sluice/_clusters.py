"""Structured arrays of clusters."""

import functools
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._bridge import Path, call, type_name
from ._progress import Progress

type Clusters = NDArray[np.void]
"""A row for each cluster, with the fields frame, x, y and data, which is (size, size)."""


@functools.cache
def cluster_dtype(size: int, dtype: str) -> np.dtype[np.void]:
    return np.dtype([("frame", "u8"), ("x", "u2"), ("y", "u2"), ("data", dtype, (size, size))])


def clusters_of(rows: dict[str, Any]) -> Clusters:
    """Returns the array that Go's rows built."""
    clusters: Clusters = rows["rows"].view(cluster_dtype(rows["size"], rows["dtype"]))
    return clusters


def read_clusters(
    path: Path,
    *,
    size: int | None = None,
    dtype: DTypeLike | None = None,
    salvage: bool = False,
    progress: Progress = None,
) -> Clusters:
    """Reads a .clust, .parquet, .npy or HDF5 file of clusters.

    `size` and `dtype` are for a .clust file without its JSON. `salvage` keeps the whole frames of a cut one.
    """
    return clusters_of(call("read clusters", progress, path=path, size=size, type=type_name(dtype), salvage=salvage))
