"""The public reductions. __init__.pyi has their precise types."""

import sys
from collections.abc import Callable
from typing import Any

from numpy import ndarray

from . import _lazy
from ._numpy import repeat_plain
from ._operands import PlainOperands, operands_of, segments_of
from ._other_arrays import reduce_other_array
from ._request import Arguments, ragged_of, refuse_keywords


def reduce(
    x: Any,
    op: Any,
    axis: Any = None,
    *,
    where: Any = None,
    weights: Any = None,
    inputs: Any = None,
    offsets: Any = None,
    take: Any = None,
    empty: float | None = None,
    check: bool = True,
    each: bool = False,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    nan: str = "propagate",
    ties: str = "first",
    correction: float = 0,
    indices: bool = False,
    reproducible: bool = False,
    **_unknown: Any,
) -> Any:
    """Reduces an array of NumPy, PyTorch, CuPy or JAX, on its device and its current stream.

        smallest, largest = dynreduce.reduce(x, ("min", "max"), axis=(0, 2))

    Args:
        x: The array, which is read in place, whatever its strides. Numbers, lists of them and
            objects with __array__ count as NumPy's arrays. A list of arrays counts as if all were
            flattened and joined, and takes no axis.
        op: An operation's name or an Operation, or a tuple of up to 8 that share one read of x.
        axis: The axes to reduce. None means all of them, and () none.
        where: A mask of bool. An element where it is false is left out, whatever it holds.
        weights: For sum, mean, var and std.
        inputs: Further arrays, under the names by which expressions and definitions use them.
            Like where and weights, they broadcast against x, and axis counts in the common shape.
        offsets: s + 1 rising positions along the one reduced axis, which has length s in the
            result. Entry i reduces the positions from offsets[i] up to offsets[i + 1].
        take: Positions along that axis, by which x is gathered first, with no copy.
        empty: The value for a segment or a listed array with no element.
        check: Refuse bad offsets and positions, which costs a GPU one wait. Otherwise, and while
            a graph is captured, they are clamped.
        each: For a list, give one entry for each of its arrays.
        keepdims: Keep the reduced axes, with length 1.
        dtype: The result's type, or a tuple with one for each operation.
        out: Arrays to write to, arranged like the result.
        nan: "propagate", or "omit" to leave NaNs out.
        ties: "first" or "last": which of equal extremes gives the index.
        correction: var and std divide by n - correction.
        indices: min, max and absmax return (values, indices).
        reproducible: Make the result's bits depend on the reduced values alone.

    Returns:
        An array of x's library on x's device, or for a tuple of operations a tuple of results.
        With NumPy, a result of no axes is a scalar.
    """
    if _unknown:
        refuse_keywords("reduce", _unknown)
    arguments = (op, axis, keepdims, dtype, nan, ties, correction, indices, reproducible)
    if (
        offsets is not None
        or take is not None
        or empty is not None
        or each is not False
        or check is not True
    ):
        operands = operands_of(where, weights, inputs) + segments_of(offsets, take)
        return dispatch(x, (*arguments, None, ragged_of(empty, check, each)), out, operands)
    if where is None and weights is None and inputs is None:
        return dispatch(x, arguments, out, ())
    return dispatch(x, arguments, out, operands_of(where, weights, inputs))


def dot(
    x: Any,
    y: Any,
    axis: Any = None,
    *,
    where: Any = None,
    offsets: Any = None,
    take: Any = None,
    empty: float | None = None,
    check: bool = True,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    nan: str = "propagate",
    reproducible: bool = False,
    **_unknown: Any,
) -> Any:
    """The sum of x * y, which broadcast against each other. It is never a matrix product.

    With nan="omit", a NaN in either leaves its pair out. The other arguments are those of
    `dynreduce.reduce`.
    """
    refuse_keywords("dot", _unknown)
    arguments = ("sum", axis, keepdims, dtype, nan, "first", 0, False, reproducible)
    operands = operands_of(where, None, None, y)
    if offsets is not None or take is not None or empty is not None or check is not True:
        operands += segments_of(offsets, take)
        return dispatch(x, (*arguments, None, ragged_of(empty, check, False)), out, operands)
    return dispatch(x, arguments, out, operands)


def function_for(op: str, summary: str) -> Callable[..., Any]:
    # This repeats the keywords and the body of `reduce`, since passing them on would slow every
    # call: as a dictionary by much, and even to a shared function by 5% of the quickest.
    def function(
        x: Any,
        axis: Any = None,
        *,
        where: Any = None,
        weights: Any = None,
        inputs: Any = None,
        offsets: Any = None,
        take: Any = None,
        empty: float | None = None,
        check: bool = True,
        each: bool = False,
        keepdims: bool = False,
        dtype: Any = None,
        out: Any = None,
        nan: str = "propagate",
        ties: str = "first",
        correction: float = 0,
        indices: bool = False,
        reproducible: bool = False,
        **_unknown: Any,
    ) -> Any:
        if _unknown:
            refuse_keywords(op, _unknown)
        arguments = (op, axis, keepdims, dtype, nan, ties, correction, indices, reproducible)
        if (
            offsets is not None
            or take is not None
            or empty is not None
            or each is not False
            or check is not True
        ):
            operands = operands_of(where, weights, inputs) + segments_of(offsets, take)
            return dispatch(x, (*arguments, None, ragged_of(empty, check, each)), out, operands)
        if where is None and weights is None and inputs is None:
            return dispatch(x, arguments, out, ())
        return dispatch(x, arguments, out, operands_of(where, weights, inputs))

    function.__name__ = function.__qualname__ = op
    function.__module__ = "dynreduce"
    function.__doc__ = f"{summary} The arguments are those of `dynreduce.reduce`."
    return function


def dispatch(x: Any, arguments: Arguments, out: Any, operands: PlainOperands) -> Any:
    """Every call passes here, on its way to the library of x."""
    if hasattr(x, "__torch_dispatch__"):
        return _lazy.reduce_tensor(x, arguments, out, operands)
    if type(x) is ndarray and (result := repeat_plain(x, arguments, out, operands)) is not None:
        return result
    if isinstance(x, (list, tuple)) and x and hasattr(x[0], "__torch_dispatch__"):
        return _lazy.reduce_tensors(x, arguments, out, operands)
    # torch.compile may be at work even where it skips this function, and trace those it calls.
    if "torch._dynamo" in sys.modules:
        return _lazy.reduce_untraced(x, arguments, out, operands)
    return reduce_other_array(x, arguments, out, operands)
