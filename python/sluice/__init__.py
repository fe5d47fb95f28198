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
