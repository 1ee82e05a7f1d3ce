"""Where the elements of NumPy's arrays lie, and how to copy them bit for bit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._overlap import Region


def regions_of(arrays: Sequence[tuple[str, Any]]) -> list[Region]:
    return [
        Region.of("cpu", label, each.ctypes.data, each.itemsize, each.shape, each.strides)
        for label, each in arrays
    ]


def copy_elements(target: Any, source: Any) -> None:
    """As integers, since ml_dtypes does not heed the byte order of its types."""
    target, source = (
        np.asarray(array).view(np.dtype(f"u{array.itemsize}").newbyteorder(array.dtype.byteorder))
        for array in (target, source)
    )
    np.copyto(target, source)
