"""NumPy, which also holds the results for CPU arrays of libraries that we do not know."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._library import Library, name_of
from ._types import FROM_ML_DTYPES, SHORT_NAMES, numpy_type

if TYPE_CHECKING:
    from ._native import Layout

DLPACK_VERSION = (1, 1)


def exportable(array: Any) -> tuple[Any, str | None]:
    """DLPack gets the types of ml_dtypes from NumPy and CuPy only as integers with a label."""
    if array.dtype.isbuiltin == 2 and array.dtype.isnative:
        dtype = SHORT_NAMES.get(array.dtype.name)
        if dtype in FROM_ML_DTYPES:
            return array.view(f"u{array.itemsize}"), dtype
    return array, None


class NumPy(Library):
    array_type = np.ndarray

    def view(self, array: Any) -> _native.View:
        if type(array) is not np.ndarray:
            if isinstance(array, np.ma.MaskedArray):
                raise TypeError(
                    "a masked array's mask would be ignored; pass x.filled(np.nan) and nan='omit'"
                )
            array = np.asarray(array)
        array, dtype = exportable(array)
        return _native.View(array.__dlpack__(max_version=DLPACK_VERSION), dtype)

    def allocator(self, beside: Layout, shape: tuple[int, ...], dtype: str) -> Callable[[], Any]:
        return functools.partial(np.empty, shape, numpy_type(dtype))


class Unknown(NumPy):
    def view(self, array: Any) -> _native.View:
        if isinstance(array, np.ndarray):
            return super().view(array)
        try:
            view = _native.View(array.__dlpack__(max_version=DLPACK_VERSION))
        except TypeError:
            view = _native.View(array.__dlpack__())
        if view.layout[0] != "cpu":
            raise TypeError(
                f"x is a {name_of(type(array))} on a GPU, whose stream and allocator are unknown; "
                "pass it through from_dlpack of PyTorch, CuPy or JAX"
            )
        return view


NUMPY = NumPy()
UNKNOWN = Unknown()
