"""numpy.ma: its masks leave elements out, and a result is masked where none was left."""

import functools
from typing import Any

import numpy as np

from ._array_like import refuse_subclass
from ._library import Library
from ._operands import Operand, Operands, broadcast_shape
from ._request import Arguments, NamedArguments, Request, key_of, request_of_key


def reduce_masked(
    numpy: Library, x: Any, arguments: Arguments, outs: list[Any], operands: Operands
) -> Any:
    request = request_of_key(key_of(arguments))
    x = _with_shape(x)
    operands = tuple([each.holding(_with_shape(each.array)) for each in operands])
    shape = broadcast_shape(x.shape, operands, [each.array.shape for each in operands])
    for out in outs:
        refuse_subclass("out", out, keeps_mask=True)
    mask = _one_mask(x, operands)
    bare = [each.holding(np.asarray(each.array)) for each in operands if each.role != "where"]
    into = request.nested([np.asarray(out) for out in outs]) if outs else None
    result = numpy.reduce(np.asarray(x), arguments, into, (*bare, mask) if mask else tuple(bare))

    arrays = outs or [np.ma.MaskedArray(each) for each in request.flattened(result)]
    counts = _counts(numpy, request, shape, mask)
    for array, operation in zip(arrays, _operation_of_each(request), strict=True):
        if not isinstance(array, np.ma.MaskedArray):
            continue
        is_weighted = any(each.role == "weights" for each in operands)
        too_few = request.correction if operation in ("var", "std") and not is_weighted else 0
        if counts is not None and operation != "count":
            array.mask = counts <= max(too_few, 0)
        elif outs:
            array.mask = False
    return request.nested(outs or [array if array.ndim else array[()] for array in arrays])


def _with_shape(array: Any) -> Any:
    if not isinstance(array, np.ndarray):
        raise TypeError(
            "an array of another library is beside a masked one; pass np.from_dlpack of it"
        )
    return array


def _one_mask(x: Any, operands: Operands) -> Operand | None:
    """A single mask is read where it lies. Several take a temporary array of their common shape."""
    where = next((each for each in operands if each.role == "where"), None)
    arrays = (x, *(each.array for each in operands))
    masks: list[Any] = [mask for mask in map(np.ma.getmask, arrays) if mask is not np.ma.nomask]
    if where and (not masks or where.array.dtype != bool):
        return where.holding(np.asarray(where.array))
    if where:
        masks.append(~np.asarray(where.array))
    return Operand("unless", "", functools.reduce(np.logical_or, masks)) if masks else None


def _counts(numpy: Library, request: Request, shape: tuple[int, ...], mask: Operand | None) -> Any:
    """The elements that each output has, or None where nothing is masked."""
    if mask is None:
        return None
    arguments = NamedArguments(
        "count",
        request.axes if shape else None,
        request.keepdims,
        None,
        "propagate",
        "first",
        0,
        False,
        False,
    )
    return numpy.reduce(np.broadcast_to(mask.array, shape), arguments, None, (mask,))


def _operation_of_each(request: Request) -> list[str]:
    """One for each array of the result."""
    return [name for name in request.operations for _ in range(1 + request.has_indices(name))]
