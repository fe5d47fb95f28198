"""Calls that are cheap enough to make for every frame. internal/python/step.go is the other side."""

import ctypes
import functools
import operator
import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._bridge import Handle, _library, call, numbers
from .._errors import Error


@functools.cache
def _declare() -> None:
    function = _library().sluice_step
    function.argtypes = [ctypes.c_int64, ctypes.c_size_t, ctypes.c_int64, ctypes.c_uint64]
    function.restype = ctypes.c_int64


class Step:
    def __init__(self, handle: Handle) -> None:
        _declare()
        self._handle, self._turn = handle, threading.Lock()

    def __call__(self, dense: NDArray[Any], number: int = 0) -> int:
        with self._turn:
            result: int = _library().sluice_step(self._handle.number, dense.ctypes.data, dense.nbytes, number)
            return result if result >= 0 else int(call("step outcome", step=self._handle))


def frame_number_of(number: int) -> int:
    """Returns a number that a step takes without wrapping it around."""
    if not 0 <= (whole := operator.index(number)) < 2**64:
        raise Error(f"a frame's number cannot be {number}")
    return whole


def frame_of(frame: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    array = numbers("a frame", frame)
    if array.shape != shape:
        raise Error(f"the frame's shape is {array.shape}, not {shape} (rows, columns)")
    return array


def raw_frame_of(frame: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.uint16]:
    """Returns a frame as a step takes it. It is copied only if it must be."""
    array = frame_of(frame, shape)
    if array.dtype == np.uint16 and array.flags.c_contiguous and array.flags.aligned:
        return array
    with np.errstate(invalid="ignore"):
        raw = array.astype(np.uint16, order="C")
    if not np.array_equal(raw, array):
        raise Error(f"the frame holds {array.dtype} values that no uint16 ADC gives; sluice.find takes calibrated ones")
    return raw
