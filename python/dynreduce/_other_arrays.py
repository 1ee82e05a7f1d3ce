"""The way of an x that is no tensor of PyTorch. torch.compile must not trace any of it."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _lazy
from ._array_like import holds_arrays, rows_of
from ._numpy import NUMPY, repeat_nested
from ._operands import Operands, PlainOperands, named
from ._request import Arguments, key_of, request_of_key


def reduce_other_array(x: Any, arguments: Arguments, out: Any, given: PlainOperands) -> Any:
    if type(x) is np.ndarray and (result := repeat_nested(x, arguments, out, given)) is not None:
        return result
    operands = named(given) if given else ()
    if not isinstance(x, np.ndarray):
        is_sequence = isinstance(x, (list, tuple))
        first = x[0] if is_sequence and x else x
        if isinstance(first, getattr(sys.modules.get("cupy"), "ndarray", ())):
            return _lazy.reduce_cupy_array(x, arguments, out, operands)
        if isinstance(first, getattr(sys.modules.get("jax"), "Array", ())):
            return _lazy.reduce_jax_array(x, arguments, out, operands)
        if is_sequence and holds_arrays(x):
            return NUMPY.reduce_list(x, arguments, out, operands)
        if is_sequence and _treats_as_list(x, arguments, operands):
            return NUMPY.reduce_list(rows_of(x), arguments, out, operands)
    return NUMPY.reduce(x, arguments, out, operands)


def _treats_as_list(numbers: Sequence[Any], arguments: Arguments, operands: Operands) -> bool:
    """Otherwise they are one array. A list with no item could be either."""
    ragged = request_of_key(key_of(arguments)).ragged
    return ragged.each or (ragged.empty is not None and not numbers and not operands)
