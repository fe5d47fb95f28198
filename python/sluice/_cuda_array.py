"""Frames that lie on a GPU, by the CUDA Array Interface that CuPy, PyTorch, Numba and JAX have."""

from typing import Any

import numpy as np

from ._errors import Error


class CudaArray:
    """Stands for such an array in a call, and keeps it alive."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner
        interface = owner.__cuda_array_interface__
        self.dtype = np.dtype(interface["typestr"])
        self.shape: tuple[int, ...] = tuple(interface["shape"])
        self.ndim = len(self.shape)
        self._address: int = interface["data"][0]
        if interface.get("mask") is not None:
            raise TypeError("frames is a masked array, whose mask would be ignored; fill it, or give `mask`")
        if self.dtype.kind not in "buif":
            raise TypeError(f"frames must hold real numbers, not {self.dtype}")
        if (
            not self.dtype.isnative
            or self._address % self.dtype.itemsize
            or not self._is_c_ordered(interface.get("strides"))
        ):
            raise Error("frames on a GPU must be C-ordered; give cupy.ascontiguousarray(frames) or frames.contiguous()")

    def _is_c_ordered(self, strides: tuple[int, ...] | None) -> bool:
        if strides is None or 0 in self.shape:
            return True
        dense = self.dtype.itemsize * np.cumprod([1, *self.shape[:0:-1]])[::-1]
        return all(
            length == 1 or stride == wanted for length, stride, wanted in zip(self.shape, strides, dense, strict=True)
        )

    def __reduce__(self) -> Any:
        return type(self), (self._owner,)

    def _argument(self) -> dict[str, Any]:
        return {"address": self._address, "type": self.dtype.name, "shape": (1, *self.shape)[-3:], "gpu": True}
