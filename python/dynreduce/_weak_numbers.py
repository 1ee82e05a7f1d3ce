"""As in NumPy 2, a Python number takes its type from the arrays beside it."""

import functools
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _native
from ._problem import type_of_dot
from ._types import FLOATS, SHORT_NAMES, numpy_type


def is_weak(given: Any) -> bool:
    """Not np.float64, though it is a subclass of float."""
    return type(given) in (int, float)


def weakened(number: float, beside: Iterable[Any]) -> Any:
    """An array of the others' common type, or the number itself where that is of another kind."""
    types = [
        each.layout.type if isinstance(each, _native.View) else SHORT_NAMES.get(each.dtype.name)
        for each in beside
    ]
    # A mask has no say, and a type that we lack is refused later.
    known = [dtype for dtype in types if dtype and dtype != "bool"]
    if not known:
        return number
    # Floats first, since the dot product of two integer types forgets how narrow they were.
    common = functools.reduce(type_of_dot, sorted(known, key=lambda dtype: dtype not in FLOATS))
    common = type_of_dot(common, common)
    if common in FLOATS and (isinstance(number, float) or abs(number) <= sys.float_info.max):
        return np.asarray(float(number), numpy_type(common))
    if common == "u64" and isinstance(number, int) and 0 <= number < 2**64:
        return np.asarray(number, np.uint64)
    return number
