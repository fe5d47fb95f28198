"""Sluice under aare's names, so that a script runs after `import sluice.aare as aare`. docs/aare.md is the manual."""

from typing import TYPE_CHECKING

from ._cluster_file import ROI, ClusterFile
from ._elsewhere import refuse as _refuse
from ._eta import Etad, Etaf, Etai, calculate_cross_eta3, calculate_eta2, calculate_eta3, calculate_full_eta2, corner
from ._file import DetectorType, File, RawFile
from ._finder import ClusterFinder
from ._finder_mt import ClusterCollector, ClusterFileSink, ClusterFinderMT
from ._histogram import (
    PedestalTrackingPixelHistogram,
    PixelHistogram,
    PixelHistogram_d,
    PixelHistogram_f,
    PixelHistogram_u8,
    PixelHistogram_u16,
    PixelHistogram_u32,
    PixelHistogram_u64,
)
from ._interpolator import Interpolator
from ._pedestal import Pedestal, Pedestal_d, Pedestal_f, Pedestal_i16
from ._vector import Cluster, ClusterVector, hitmap, reduce_to_2x2, reduce_to_3x3

__all__ = [
    "ROI",
    "Cluster",
    "ClusterCollector",
    "ClusterFile",
    "ClusterFileSink",
    "ClusterFinder",
    "ClusterFinderMT",
    "ClusterVector",
    "DetectorType",
    "Etad",
    "Etaf",
    "Etai",
    "File",
    "Interpolator",
    "Pedestal",
    "PedestalTrackingPixelHistogram",
    "Pedestal_d",
    "Pedestal_f",
    "Pedestal_i16",
    "PixelHistogram",
    "PixelHistogram_d",
    "PixelHistogram_f",
    "PixelHistogram_u8",
    "PixelHistogram_u16",
    "PixelHistogram_u32",
    "PixelHistogram_u64",
    "RawFile",
    "calculate_cross_eta3",
    "calculate_eta2",
    "calculate_eta3",
    "calculate_full_eta2",
    "corner",
    "hitmap",
    "reduce_to_2x2",
    "reduce_to_3x3",
]

if not TYPE_CHECKING:  # so that a type checker still finds the missing names
    __getattr__ = _refuse
