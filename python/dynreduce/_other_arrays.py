"""The way of an x that is no tensor of PyTorch. torch.compile must not trace any of it."""

import sys
from typing import Any

import numpy as np

from . import _lazy
from ._numpy import NUMPY
from ._operands import PlainOperands, named
from ._request import Arguments


def reduce_other_array(x: Any, arguments: Arguments, out: Any, given: PlainOperands) -> Any:
    operands = named(given) if given else ()
    if not isinstance(x, np.ndarray):
        if isinstance(x, getattr(sys.modules.get("cupy"), "ndarray", ())):
            return _lazy.reduce_cupy_array(x, arguments, out, operands)
        if isinstance(x, getattr(sys.modules.get("jax"), "Array", ())):
            return _lazy.reduce_jax_array(x, arguments, out, operands)
    return NUMPY.reduce(x, arguments, out, operands)
