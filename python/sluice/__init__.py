"""Turns the frames of X-ray detectors into photons, spectra and images. docs/python.md is the manual."""

from importlib.resources import files as _files_of

from . import sim
from ._calibrate import Calibration, calibrate
from ._clusters import read_clusters
from ._energy import energy
from ._errors import CorruptFileError, DataWarning, Error, GPUError, InternalError
from ._events import Events, events
from ._files import compare, convert, report, salvage
from ._filter import filter
from ._find import Search, find
from ._fit import evaluate, fit
from ._frames import Frames, open
from ._groups import Groups
from ._histogram import Histogram, histogram
from ._image import Image, Tables, image
from ._pedestal import Pedestal, pedestal
from ._photons import read_photons
from ._profile import Profile, profile
from ._robust import RobustPedestal
from ._sum import Series, Sums, sum
from ._synth import SyntheticRun, synth

__version__ = (_files_of(__name__) / "VERSION").read_text().strip()

__all__ = [
    "Calibration",
    "CorruptFileError",
    "DataWarning",
    "Error",
    "Events",
    "Frames",
    "GPUError",
    "Groups",
    "Histogram",
    "Image",
    "InternalError",
    "Pedestal",
    "Profile",
    "RobustPedestal",
    "Search",
    "Series",
    "Sums",
    "SyntheticRun",
    "Tables",
    "calibrate",
    "compare",
    "convert",
    "energy",
    "evaluate",
    "events",
    "filter",
    "find",
    "fit",
    "histogram",
    "image",
    "open",
    "pedestal",
    "profile",
    "read_clusters",
    "read_photons",
    "report",
    "salvage",
    "sim",
    "sum",
    "synth",
]

# Tracebacks and pickles are to name no private module, which may move.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
