"""Reads frames in order."""

import enum
import operator
import os
import re
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _frames
from .._bridge import Path, call
from .._errors import Error
from .._messages import count_of
from ._step import Step

_HEADER = np.dtype(
    [
        *(("frameNumber", "u8"), ("expLength", "u4"), ("packetNumber", "u4"), ("bunchId", "u8"), ("timestamp", "u8")),
        *(("modId", "u2"), ("row", "u2"), ("column", "u2"), ("reserved", "u2"), ("debug", "u4")),
        *(("roundRNumber", "u2"), ("detType", "u1"), ("version", "u1"), ("packetMask", "u1", (64,))),
    ]
)


class DetectorType(enum.Enum):
    Eiger, Jungfrau, ChipTestBoard, Moench, Mythen3 = 1, 3, 4, 5, 6
    Moench03, Moench03_old, Unknown = 100, 101, 102

    def __int__(self) -> int:
        return self.value


class _Reader:
    """What File and RawFile have in common."""

    def __init__(self, fname: Path, options: dict[str, Any]) -> None:
        self._frames = _frames.open(os.fsdecode(fname), **options)
        steps = call("frame reader", source=self._frames._source)
        self._read, self._read_number = Step(steps["read"]), Step(steps["number"])
        self._next, self._turn = 0, threading.Lock()

    @property
    def total_frames(self) -> int:
        return len(self._frames)

    def __len__(self) -> int:
        return len(self._frames)

    @property
    def bytes_per_pixel(self) -> int:
        return int(self._frames.dtype.itemsize)

    @property
    def bitdepth(self) -> int:
        return 8 * self.bytes_per_pixel

    @property
    def detector_type(self) -> DetectorType:
        frames = self._frames
        if frames.detector == "moench" and frames.details.get("port_shape", {}).get("rows") == 400:
            return DetectorType.Moench03_old if "pixel_map" in frames.details else DetectorType.Moench03
        return next((kind for kind in DetectorType if kind.name.lower() == frames.detector), DetectorType.Unknown)

    def frame_number(self, position: int | None = None, /) -> int:
        """Returns the detector's number for the frame at a position, by default the next."""
        number = np.empty(1, np.uint64)
        self._read_number(number, self._checked(self._next if position is None else position, len(self) - 1))
        return int(number[0])

    def seek(self, position: int, /) -> None:
        self._next = self._checked(position, len(self))

    def tell(self) -> int:
        return self._next

    def _checked(self, position: int, last: int) -> int:
        if not 0 <= operator.index(position) <= last:
            raise Error(f"{self._frames.name}: position {position} is outside its {count_of(len(self), 'frame')}")
        return operator.index(position)

    def _advance(self, frames: int, first: int | None = None) -> range:
        """Moves on by so many frames, or to the end, and returns their positions."""
        if operator.index(frames) < 1:
            raise Error(f"the number of frames to read must be at least 1, not {frames}")
        with self._turn:
            first = self._next if first is None else self._checked(first, len(self) - 1)
            if first == len(self):
                raise RuntimeError(f"{self._frames.name}: no frames are left of its {len(self)}")
            self._next = min(first + frames, len(self))
            return range(first, self._next)

    def _frame(self, position: int) -> NDArray[Any]:
        pixels = np.empty(self._frames.shape[1:], self._frames.dtype)
        self._read(pixels, position)
        return pixels

    def _stack(self, positions: range) -> NDArray[Any]:
        return self._frames[positions.start : positions.stop]

    def __iter__(self) -> Self:
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Leaves the file readable, as aare does. It is closed when the last reference goes."""


class File(_Reader):
    """A file of frames, in any format that Sluice reads. The keywords are those of sluice.open."""

    def __init__(self, fname: Path, mode: str = "r", /, **options: Any) -> None:
        if mode != "r":
            raise Error(f"a File is only read, so its mode is 'r', not {mode!r}")
        super().__init__(fname, options)

    @property
    def rows(self) -> int:
        return self._frames.shape[1]

    @property
    def cols(self) -> int:
        return self._frames.shape[2]

    @property
    def pixels_per_frame(self) -> int:
        return self.rows * self.cols

    @property
    def bytes_per_frame(self) -> int:
        return self.pixels_per_frame * self.bytes_per_pixel

    def read_frame(self, position: int | None = None, /) -> NDArray[Any]:
        """Returns the next frame, or the one at a position, from which reading then goes on."""
        return self._frame(self._advance(1, position).start)

    def read_n(self, frames: int, /) -> NDArray[Any]:
        """Returns the next so many frames, or all that are left."""
        return self._stack(self._advance(frames))

    def __next__(self) -> NDArray[Any]:
        if self._next == len(self):
            raise StopIteration
        return self.read_frame()


@dataclass(frozen=True)
class ScanParameters:
    """A scan of one DAC. range(*scan) gives its values."""

    enabled: bool = False
    dac: str = ""
    start: int = 0
    stop: int = 0
    step: int = 0

    def __iter__(self) -> Any:
        return iter((self.start, self.stop, self.step))


@dataclass(frozen=True)
class Master:
    """The main facts of a run, with times in seconds. sluice.open(path).details has the others."""

    version: str | None
    detector_type: DetectorType
    bitdepth: int
    pixels_x: int
    pixels_y: int
    frames_in_file: int
    total_frames_expected: int | None
    max_frames_per_file: int | None
    exptime: float | None
    period: float | None
    scan_parameters: ScanParameters


def _seconds(text: str) -> float | None:
    parts = re.fullmatch(r"(\d+\.?\d*)\s*([num]?)s", text)
    return None if parts is None else float(parts[1]) / {"n": 1e9, "u": 1e6, "m": 1e3, "": 1}[parts[2]]


type _Read = tuple[NDArray[np.void], NDArray[Any]]


class RawFile(_Reader):
    """A run of slsReceiver, whose reads return (headers, pixels). The keywords are those of sluice.open."""

    def __init__(self, fname: Path, chunk_size: int = 1, **options: Any) -> None:
        super().__init__(fname, options)
        if "port_shape" not in self._frames.details:
            raise Error(f"{self._frames.name} is not a raw run of slsReceiver, so it has no headers; use File")
        by_position, roi = options.get("join") == "position", options.get("roi_index")
        opened = call("header reader", path=self._frames.name, by_position=by_position, roi=roi)
        self._run, self._read_headers, self._chunk_size = opened["run"], Step(opened["read"]), chunk_size
        self.n_modules: int = opened["ports"]

    def rows(self) -> int:
        return self._frames.shape[1]

    def cols(self) -> int:
        return self._frames.shape[2]

    def pixels_per_frame(self) -> int:
        return self.rows() * self.cols()

    def bytes_per_frame(self) -> int:
        return self.pixels_per_frame() * self.bytes_per_pixel

    @property
    def num_rois(self) -> int:
        return int(self._frames.details.get("rois", 1))

    @property
    def scan_parameters(self) -> ScanParameters:
        scan = self._frames.details.get("scan")
        if scan is None:
            return ScanParameters()
        stop = scan["stop"] + (1 if scan["step"] > 0 else -1)  # the master names the last value
        return ScanParameters(True, scan["dac"], scan["start"], stop, scan["step"])

    @property
    def master(self) -> Master:
        details = self._frames.details
        return Master(
            version=details.get("version"),
            detector_type=self.detector_type,
            bitdepth=details.get("dynamic_range", self.bitdepth),
            pixels_x=details["port_shape"]["cols"],
            pixels_y=details["port_shape"]["rows"],
            frames_in_file=len(self),
            total_frames_expected=details.get("frames_requested"),
            max_frames_per_file=details.get("frames_per_file"),
            exptime=_seconds(details.get("exposure", "")),
            period=_seconds(details.get("period", "")),
            scan_parameters=self.scan_parameters,
        )

    def _headers(self, positions: range) -> NDArray[np.void]:
        headers = np.empty((len(positions), self.n_modules), _HEADER)
        for i, position in enumerate(positions):
            self._read_headers(headers[i], position)
        return headers

    def read_frame(self) -> _Read:
        """Returns the next frame, with a header for each port."""
        positions = self._advance(1)
        return self._headers(positions)[0], self._frame(positions.start)

    def read_n(self, frames: int, /) -> _Read:
        """Returns the next so many frames, or all that are left. Several ports give headers of (ports, frames)."""
        positions = self._advance(frames)
        headers = self._headers(positions)
        return headers[:, 0] if self.n_modules == 1 else headers.T, self._stack(positions)

    def read(self) -> _Read:
        """Returns all frames."""
        self.seek(0)
        return self.read_n(max(1, len(self)))

    def __next__(self) -> _Read:
        if self._next == len(self):
            raise StopIteration
        return self.read_frame() if self._chunk_size == 1 else self.read_n(self._chunk_size)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            advice = ": open one ROI with RawFile(fname, roi_index=N), counting from 1" if "roi" in name else ""
            raise AttributeError(f"sluice.aare.RawFile has no {name}{advice}")
