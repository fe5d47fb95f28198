"""How a photon's charge is shared between pixels."""

import enum
from dataclasses import dataclass
from typing import Any

from ._vector import Cluster, ClusterVector, measured, records_of, sum_dtype


class corner(enum.IntEnum):
    """Where the best 2x2 block lies from the centre. The top has the smaller y."""

    cTopLeft, cTopRight, cBottomLeft, cBottomRight = range(4)


@dataclass
class Eta:
    """The eta of one cluster."""

    x: float = 0.0
    y: float = 0.0
    c: corner = corner.cTopLeft
    sum: float = 0


Etai = Etaf = Etad = Eta


def _calculate(clusters: Cluster | ClusterVector, method: str) -> Any:
    records = records_of(clusters)
    etas = measured(records, method, sum_dtype(records))
    if isinstance(clusters, ClusterVector):
        return etas
    x, y, block, total = etas[0].item()
    return Eta(x, y, corner(block), total)


def calculate_eta2(clusters: Cluster | ClusterVector) -> Any:
    """Returns x, y, c and sum from the centre and its neighbours in the best 2x2 block: an array, or one Eta."""
    return _calculate(clusters, "eta2")


def calculate_full_eta2(clusters: Cluster | ClusterVector) -> Any:
    """Is calculate_eta2 from the whole columns and rows of that block."""
    return _calculate(clusters, "full-eta2")


def calculate_eta3(clusters: Cluster | ClusterVector) -> Any:
    """Is calculate_eta2 from the outer columns and rows of the middle 3x3."""
    return _calculate(clusters, "eta3")


def calculate_cross_eta3(clusters: Cluster | ClusterVector) -> Any:
    """Is calculate_eta2 from the centre's row and column in the middle 3x3."""
    return _calculate(clusters, "cross-eta3")
