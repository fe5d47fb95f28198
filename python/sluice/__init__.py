"""Turns the frames of X-ray detectors into photons, spectra and images. docs/python.md is the manual."""

from . import sim
from ._calibrate import Calibration, calibrate, energy
from ._clusters import read_clusters
from ._errors import CorruptFileError, DataWarning, Error, GPUError, InternalError
from ._filter import filter
from ._find import Search, find
from ._fit import evaluate, fit
from ._frames import Frames, open
from ._histogram import Histogram, histogram
from ._image import Image, Tables, image
from ._pedestal import Pedestal, pedestal
from ._synth import SyntheticRun, synth

__version__ = "0.1.0"

__all__ = [
    "Calibration",
    "CorruptFileError",
    "DataWarning",
    "Error",
    "Frames",
    "GPUError",
    "Histogram",
    "Image",
    "InternalError",
    "Pedestal",
    "Search",
    "SyntheticRun",
    "Tables",
    "calibrate",
    "energy",
    "evaluate",
    "filter",
    "find",
    "fit",
    "histogram",
    "image",
    "open",
    "pedestal",
    "read_clusters",
    "sim",
    "synth",
]

# Tracebacks and pickles are to name no private module, which may move.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
