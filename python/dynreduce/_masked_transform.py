"""A transform of numpy.ma arrays: their masks leave elements out, and mask the result there."""

from typing import Any

import numpy as np

from ._library import Library, arrays_in
from ._masked import checked_shape
from ._operands import Operand, Operands
from ._overlap import labelled_outs
from ._request import Arguments, key_of, request_of_key


def transform_masked(
    numpy: Library, x: Any, arguments: Arguments, outs: list[Any], operands: Operands
) -> Any:
    request = request_of_key(key_of(arguments))
    inputs = [("x", x), *[(each.label, each.array) for each in operands]]
    if request.transform is not None and not request.transform.takes_mask:
        _refuse_masks(request.transform.function, inputs + labelled_outs(outs))
    shape = checked_shape(x, operands, outs, in_place=True)
    # The result needs a whole mask of its own, so nothing is saved by joining them in parts.
    hidden = np.zeros_like(x, bool, subok=False, shape=shape)
    for _, array in inputs:
        hidden |= np.ma.getmask(array)
    mask = _mask_for_engine(hidden, operands)
    bare = [each.holding(np.asarray(each.array)) for each in operands if each.role != "where"]
    out = np.asarray(outs[0]) if outs else None
    result, *statistics = arrays_in(numpy.reduce(np.asarray(x), arguments, out, (*bare, mask)))

    if outs and isinstance(outs[0], np.ma.MaskedArray):
        outs[0].mask = hidden
    arrays = outs or [np.ma.MaskedArray(result, hidden)[()]]
    if statistics:
        kept = request.kept_axes(len(shape))
        none_left = mask.array.all(tuple({*range(len(shape))} - {*kept}), keepdims=True)
        for number, statistic in enumerate(statistics, 1):
            counts = request.operations[number : number + 1] == ("count",)
            arrays = [*arrays, np.ma.MaskedArray(statistic, none_left & (not counts))[()]]
    return request.nested(arrays)


def _mask_for_engine(hidden: Any, operands: Operands) -> Operand:
    where = next((np.asarray(each.array) for each in operands if each.role == "where"), None)
    if where is None:
        return Operand("unless", "", hidden)
    # One that is not of bool is for the engine to refuse.
    return Operand("unless", "", hidden | ~where if where.dtype == bool else where)


def _refuse_masks(function: str, arrays: list[tuple[str, Any]]) -> None:
    for label, array in arrays:
        if isinstance(array, np.ma.MaskedArray):
            raise TypeError(
                f"{label} is a numpy.MaskedArray, and {function} takes no mask; pass "
                f"np.asarray({label}) for its bare elements, or use dynreduce.transform"
            )
