"""Clusters in memory, as the records of a .clust file."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .._bridge import call, numbers, type_name
from .._errors import Error
from .._messages import count_of, warn

type Records = NDArray[np.void]

_SIZES, _TYPES = (2, 3, 5, 7, 9), ("int32", "float32", "float64", "int16")


@functools.cache
def _record(size: int, dtype: str) -> np.dtype[np.void]:
    return np.dtype([("x", "u2"), ("y", "u2"), ("data", dtype, (size, size))], align=True)


def record_dtype(cluster_size: Sequence[int], dtype: DTypeLike) -> np.dtype[np.void]:
    name = np.dtype(dtype).name
    if np.shape(cluster_size) != (2,) or cluster_size[0] != cluster_size[1] or cluster_size[0] not in _SIZES:
        raise Error(f"cluster_size is (2, 2), (3, 3), (5, 5), (7, 7) or (9, 9), not {cluster_size!r}")
    if name not in _TYPES:
        raise Error(f"a cluster's dtype is int32, float32, float64 or int16, not {name}")
    return _record(int(cluster_size[0]), name)


def layout_of(record: np.dtype[np.void]) -> dict[str, Any]:
    """Returns the arguments of Go's cluster.Layout."""
    return {"size": record["data"].shape[0], "dtype": record["data"].base.name}


def record_arguments(records: Records) -> dict[str, Any]:
    return layout_of(records.dtype) | {"records": records.view(np.uint8)}


def sum_dtype(records: Records) -> np.dtype[Any]:
    """Returns the values' type, but not int16, in which a sum would wrap around."""
    values = records.dtype["data"].base
    return np.dtype(np.int32) if values == np.int16 else values


def joined(parts: Sequence[Records], record: np.dtype[np.void]) -> Records:
    """Concatenates bytes, which is quicker than fields and keeps the padding."""
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([np.empty(0, np.uint8), *(part.view(np.uint8) for part in parts)]).view(record)


def converted(records: Records, record: np.dtype[np.void]) -> Records:
    """Returns records with values of another type, and warns if integers cannot hold them."""
    if records.dtype == record:
        return records
    (size, dtype), values = layout_of(record).values(), records["data"]
    if values.shape[1] != size:
        raise Error(f"clusters of {values.shape[1]}x{values.shape[1]} do not go with those of {size}x{size}")
    if dtype.startswith("int"):
        limits = np.iinfo(dtype)
        values = np.nan_to_num(np.rint(values, dtype=np.float64)).clip(limits.min, limits.max)
        if not np.array_equal(values, records["data"]):
            warn(f"the clusters' values were rounded or clipped to fit {dtype}; give dtype=np.float32 to keep them")
    result = np.zeros(len(records), record)
    result["x"], result["y"], result["data"] = records["x"], records["y"], values
    return result


def eta_dtype(sums: DTypeLike) -> np.dtype[np.void]:
    """Go's etaRow."""
    return np.dtype([("x", "f8"), ("y", "f8"), ("c", "i4"), ("sum", sums)], align=True)


def measured(records: Records, method: str, sums: DTypeLike) -> NDArray[np.void]:
    etas = np.empty(len(records), eta_dtype(sums))
    call("etas", method=method, sum=type_name(sums), into=etas.view(np.uint8), **record_arguments(records))
    return etas


class Cluster:
    """One cluster. x is the centre's column, and y its row."""

    def __init__(
        self, x: int, y: int, data: ArrayLike, cluster_size: Sequence[int] = (3, 3), dtype: DTypeLike = np.int32
    ) -> None:
        record, values = record_dtype(cluster_size, dtype), numbers("data", data)
        if values.shape not in (tuple(cluster_size), (cluster_size[0] ** 2,)):
            raise Error(f"a cluster of {tuple(cluster_size)} cannot hold data of the shape {values.shape}")
        given = [(operator.index(x), operator.index(y), values.reshape(cluster_size))]
        self._records = converted(np.array(given, record_dtype(cluster_size, np.float64)), record)

    @classmethod
    def _of(cls, records: Records) -> Self:
        cluster = object.__new__(cls)
        cluster._records = records
        return cluster

    @property
    def x(self) -> int:
        return int(self._records["x"][0])

    @property
    def y(self) -> int:
        return int(self._records["y"][0])

    @property
    def data(self) -> NDArray[Any]:
        return cast(NDArray[Any], self._records["data"][0])

    def max_sum_2x2(self) -> tuple[float, int]:
        """Returns the sum and the corner of the best 2x2 block."""
        total, index = ClusterVector._of(self._records).sum_2x2()[0].item()
        return total, index

    def __repr__(self) -> str:
        return f"Cluster(x={self.x}, y={self.y}, data={self.data.tolist()})"


class ClusterVector:
    """Clusters of one size and type. np.asarray() views them, with the fields x, y and data.

    It has no len(), which would make an empty frame false in `while clusters := file.read_frame()`.
    """

    def __init__(self, cluster_size: Sequence[int] = (3, 3), dtype: DTypeLike = np.int32) -> None:
        self._storage = np.zeros(1024, record_dtype(cluster_size, dtype))
        self._size = self.frame_number = 0

    @classmethod
    def _of(cls, records: Records, frame_number: int = 0) -> Self:
        vector = object.__new__(cls)
        vector._storage, vector._size, vector.frame_number = records, len(records), frame_number
        return vector

    @property
    def _records(self) -> Records:
        return self._storage[: self._size]

    @property
    def size(self) -> int:
        return self._size

    @property
    def capacity(self) -> int:
        return len(self._storage)

    @property
    def cluster_size_x(self) -> int:
        return int(self._storage.dtype["data"].shape[0])

    cluster_size_y = cluster_size_x

    @property
    def fmt(self) -> str:
        """The record in the notation of PEP 3118."""
        size = self.cluster_size_x
        return f"T{{H:x:H:y:({size},{size}){self._storage.dtype['data'].base.char}:data:}}"

    def item_size(self) -> int:
        return self._storage.itemsize

    def empty(self) -> bool:
        return self._size == 0

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        records = self._records
        if copy:  # as bytes, since NumPy copies fields slowly
            records = records.view(np.uint8).copy().view(records.dtype)
        return np.asarray(records, dtype)

    def __call__(self, mask: ArrayLike) -> Self:
        """Returns a copy with the clusters for which the mask is true."""
        chosen = np.asarray(mask)
        if chosen.dtype != bool or chosen.shape != (self._size,):
            raise Error(f"the mask must be {self._size} booleans, not {chosen.shape} of {chosen.dtype}")
        return self._of(self._records.compress(chosen), self.frame_number)

    def push_back(self, cluster: Cluster) -> None:
        record = converted(cluster._records, self._storage.dtype)[0]
        if self._size == self.capacity:
            self._storage = joined([self._storage, np.zeros(self._size + 1, record.dtype)], record.dtype)
        self._storage[self._size] = record
        self._size += 1

    def sum(self) -> NDArray[Any]:
        """Returns the sum of each cluster."""
        return cast(NDArray[Any], np.einsum("ijk->i", self._records["data"], dtype=sum_dtype(self._storage)))

    def sum_2x2(self) -> NDArray[np.void]:
        """Returns the fields sum and index of each cluster's best 2x2 block."""
        blocks = measured(self._records, "eta2", sum_dtype(self._storage))
        sums = np.zeros(self._size, np.dtype([("sum", sum_dtype(self._storage)), ("index", "i4")], align=True))
        sums["sum"], sums["index"] = blocks["sum"], 0 if self.cluster_size_x == 2 else blocks["c"]
        return sums

    def __repr__(self) -> str:
        size, dtype = layout_of(self._storage.dtype).values()
        return f"<ClusterVector of {count_of(self._size, 'cluster')}, {size}x{size} {dtype}, frame {self.frame_number}>"


def records_of(clusters: Cluster | ClusterVector) -> Records:
    if not isinstance(clusters, Cluster | ClusterVector):
        kind = f"{type(clusters).__module__}.{type(clusters).__name__}"
        raise TypeError(f"clusters must be a ClusterVector or a Cluster of sluice.aare, not a {kind}")
    return clusters._records


def _reduced[C: (Cluster, ClusterVector)](clusters: C, size: int) -> C:
    records = records_of(clusters)
    into = np.empty(len(records), _record(size, records.dtype["data"].base.name))
    call("reduce", to=size, into=into.view(np.uint8), **record_arguments(records))
    return Cluster._of(into) if isinstance(clusters, Cluster) else ClusterVector._of(into, clusters.frame_number)


def reduce_to_2x2[C: (Cluster, ClusterVector)](clustervector: C) -> C:
    """Keeps the 2x2 block with the largest sum, of the four that hold the centre."""
    return _reduced(clustervector, 2)


def reduce_to_3x3[C: (Cluster, ClusterVector)](clustervector: C) -> C:
    """Keeps the 3x3 around the centre."""
    return _reduced(clustervector, 3)


def hitmap(image_size: Sequence[int], clusters: ClusterVector) -> NDArray[np.int32]:
    """Counts the clusters centred on each pixel of (rows, columns)."""
    (rows, cols), records = image_size, records_of(clusters)
    x, y = records["x"], records["y"].astype(np.intp)
    inside = (x < cols) & (y < rows)
    if not inside.all():
        outside = np.count_nonzero(~inside)
        lie, are = count_of(outside, "cluster lies", "clusters lie"), "is" if outside == 1 else "are"
        warn(f"{lie} outside the hit map of ({rows}, {cols}), and {are} left out")
    return np.bincount((y * cols + x)[inside], minlength=rows * cols).astype(np.int32).reshape(rows, cols)
