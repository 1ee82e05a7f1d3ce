"""Where the elements of NumPy's arrays lie, and how to copy them bit for bit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._overlap import Region


def regions_of(arrays: Sequence[tuple[str, Any]]) -> list[Region]:
    return [
        Region(
            "cpu",
            _native.Memory(each.ctypes.data, each.itemsize, each.shape, each.strides),
            label,
            each.shape,
        )
        for label, each in arrays
    ]


def copy_elements(target: Any, source: Any) -> None:
    """As integers, since ml_dtypes does not heed the byte order of its types."""
    target, source = (
        np.asarray(array).view(np.dtype(f"u{array.itemsize}").newbyteorder(array.dtype.byteorder))
        for array in (target, source)
    )
    np.copyto(target, source)
