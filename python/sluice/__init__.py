"""Turns the frames of X-ray detectors into photons, spectra and images. docs/python.md is the manual."""

from ._clusters import read_clusters
from ._errors import CorruptFileError, DataWarning, Error, GPUError, InternalError
from ._find import Search, find
from ._frames import Frames, open
from ._pedestal import Pedestal, pedestal

__all__ = [
    "CorruptFileError",
    "DataWarning",
    "Error",
    "Frames",
    "GPUError",
    "InternalError",
    "Pedestal",
    "Search",
    "find",
    "open",
    "pedestal",
    "read_clusters",
]
