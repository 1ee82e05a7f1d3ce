"""The public functions that reduce and then map. __init__.pyi has their precise types.

Each spells out its tuple of NamedArguments, since a helper would slow every call.
"""

import operator
from collections.abc import Mapping
from typing import Any

from ._api import dispatch
from ._operands import PlainOperands, operands_of
from ._operation import Operation, code_of
from ._request import refuse_keywords

# What other libraries, and our reductions, call these functions' keywords.
_AXIS = {"dim": "axis", "dims": "axis", "axes": "axis"}
_MASKED = {**_AXIS, "mask": "where"}
_RMS = {
    **_AXIS,
    "normalized_shape": "axis",
    "epsilon": "eps",
    "weights": "weight",
    "gamma": "weight",
}
_LAYER = {**_RMS, "beta": "bias"}


def softmax(
    x: Any,
    axis: Any = -1,
    *,
    where: Any = None,
    dtype: Any = None,
    out: Any = None,
    reproducible: bool = False,
    statistics: bool = False,
    **_unknown: Any,
) -> Any:
    """exp(x - logsumexp), for an array of NumPy, PyTorch, CuPy or JAX.

        attention = dynreduce.softmax(scores, where=causal)

    Args:
        x: The array, which is read in place, whatever its strides.
        axis: The axes to reduce. None means all of them.
        where: A mask of bool, which broadcasts against x. An element where it is false gets 0.
        dtype: The result's type. By default that of x, or float64 for integers.
        out: An array to write the result to. It may be x itself.
        reproducible: Make the result's bits depend on the values of its own reduction alone.
        statistics: Return (result, {"logsumexp": ...}). A statistic keeps the reduced axes.

    Returns:
        An array of x's library, device and shape, whose axes lie in memory in the order of x's.
    """
    if _unknown:
        refuse_keywords("softmax", _unknown, _MASKED)
    own = (statistics, 0, 0, ())
    arguments = ("softmax", axis, True, dtype, "propagate", "first", 0, False, reproducible, own)
    if where is None or where is True:
        return dispatch(x, arguments, out, ())
    return dispatch(x, arguments, out, (("where", "", where),))


def log_softmax(
    x: Any,
    axis: Any = -1,
    *,
    where: Any = None,
    dtype: Any = None,
    out: Any = None,
    reproducible: bool = False,
    statistics: bool = False,
    **_unknown: Any,
) -> Any:
    """x - logsumexp, without rounding the latter first. An element that is left out gets -inf.

    The arguments are those of `dynreduce.softmax`.
    """
    if _unknown:
        refuse_keywords("log_softmax", _unknown, _MASKED)
    own = (statistics, 0, 0, ())
    arguments = (
        "log_softmax",
        axis,
        True,
        dtype,
        "propagate",
        "first",
        0,
        False,
        reproducible,
        own,
    )
    if where is None or where is True:
        return dispatch(x, arguments, out, ())
    return dispatch(x, arguments, out, (("where", "", where),))


def rms_norm(
    x: Any,
    axis: Any = -1,
    *,
    weight: Any = None,
    eps: float = 1e-6,
    dtype: Any = None,
    out: Any = None,
    reproducible: bool = False,
    statistics: bool = False,
    **_unknown: Any,
) -> Any:
    """x * rstd * weight, where the statistic rstd is 1 / sqrt(mean(x * x) + eps).

    `weight` broadcasts against x. The other arguments are those of `dynreduce.softmax`.
    """
    if _unknown:
        refuse_keywords("rms_norm", _unknown, _RMS)
    own = (statistics, eps, 0, ())
    arguments = ("rms_norm", axis, True, dtype, "propagate", "first", 0, False, reproducible, own)
    return dispatch(x, arguments, out, () if weight is None else (("argument", "weight", weight),))


def layer_norm(
    x: Any,
    axis: Any = -1,
    *,
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    dtype: Any = None,
    out: Any = None,
    reproducible: bool = False,
    statistics: bool = False,
    **_unknown: Any,
) -> Any:
    """(x - mean) * rstd * weight + bias, where rstd is 1 / sqrt(var + eps).

    Over other axes, or a reshaped view, this is group, instance and batch normalisation. The
    statistics are mean, rstd and var. `weight` and `bias` broadcast against x. The other arguments
    are those of `dynreduce.softmax`.
    """
    if _unknown:
        refuse_keywords("layer_norm", _unknown, _LAYER)
    own = (statistics, eps, 0, ())
    arguments = ("layer_norm", axis, True, dtype, "propagate", "first", 0, False, reproducible, own)
    operands: PlainOperands = () if weight is None else (("argument", "weight", weight),)
    if bias is not None:
        operands += (("argument", "bias", bias),)
    return dispatch(x, arguments, out, operands)


def quantize(
    x: Any,
    axis: Any = ...,
    dtype: Any = ...,
    *,
    out: Any = None,
    reproducible: bool = False,
    statistics: bool = False,
    **_unknown: Any,
) -> Any:
    """(q, scale): x / scale in int8 or an 8-bit float, rounded to nearest even and saturated.

    `scale` is absmax over the type's largest value, or 1 where absmax is 0. It is float32, and
    keeps the reduced axes. `out` is an array for q, or a pair. The other arguments are those of
    `dynreduce.softmax`.
    """
    if _unknown:
        refuse_keywords("quantize", _unknown, _AXIS)
    # They have defaults only so that a call with `dim` gets as far as the advice above.
    if axis is ... or dtype is ...:
        raise TypeError("quantize() needs an axis and a dtype, as in quantize(x, -1, 'int8')")
    own = (statistics, 0, 0, ())
    arguments = ("quantize", axis, True, dtype, "propagate", "first", 0, False, reproducible, own)
    return dispatch(x, arguments, out, ())


def cross_entropy(
    x: Any,
    target: Any,
    axis: Any = -1,
    *,
    ignore_index: int = -100,
    dtype: Any = None,
    out: Any = None,
    reproducible: bool = False,
    statistics: bool = False,
    **_unknown: Any,
) -> Any:
    """logsumexp - x[target] along one axis, for each of the other positions. No mean is taken.

    `target` holds integers, and has the result's shape: that of x without `axis`. One that equals
    `ignore_index` gives 0. Any other that is out of range raises ValueError on the CPU, and gives
    NaN on a GPU. The result is float32 by default, or float64 for float64 and integers. The
    statistic logsumexp has its shape. The other arguments are those of `dynreduce.softmax`.
    """
    if _unknown:
        refuse_keywords("cross_entropy", _unknown, _AXIS)
    # In a cache's key, 1.0 and True would pass for 1.
    if type(ignore_index) is not int:
        if isinstance(ignore_index, bool) or not hasattr(ignore_index, "__index__"):
            raise TypeError(f"ignore_index is {ignore_index!r}; it must be an integer")
        ignore_index = operator.index(ignore_index)
    own = (statistics, 0, ignore_index, ())
    arguments = ("cross_entropy", axis, False, dtype, "propagate", "first", 0, False, reproducible)
    return dispatch(x, (*arguments, own), out, (("argument", "target", target),))


def transform(
    x: Any,
    expression: str,
    axis: Any = -1,
    *,
    results: Any,
    inputs: Any = None,
    parameters: Any = None,
    where: Any = None,
    dtype: Any = None,
    out: Any = None,
    reproducible: bool = False,
    statistics: bool = False,
    **_unknown: Any,
) -> Any:
    """Reduces x, and then maps each element with an expression that may use the results.

        scaled = dynreduce.transform(x, "(x - a) / (b - a)", results={"a": "min", "b": "max"})

    Args:
        x: The array.
        expression: C++ text, which is compiled and run, and so must be trusted. It may use x and
            the names of the results, the inputs and the parameters.
        axis: The axes to reduce. None means all of them.
        results: Up to 8 names, each for an operation's name or an Operation.
        inputs: Names for further arrays, which broadcast against x.
        parameters: Names for numbers. New values need no new plan and no compile.
        where: A mask of bool. An element where it is false is left out, and gets 0.
        dtype: The result's type. By default that of x, also for integers.
        out: An array to write the result to. It may be x itself.
        reproducible: Make the result's bits depend on the values of its own reduction alone.
        statistics: Return (result, a dict of `results`). Those keep the reduced axes.
    """
    refuse_keywords("transform", _unknown, _MASKED)
    _check_results(results)
    # With an integer value_type, int parameters stay exact until the result's type is known.
    text = Operation("transform", expression=expression, parameters=parameters, value_type="int64")
    op = (text, *results.values())
    dtypes = (dtype, *[None] * len(results))
    own = (statistics, 0, 0, tuple(results))
    arguments = (op, axis, True, dtypes, "propagate", "first", 0, False, reproducible, own)
    return dispatch(x, arguments, out, operands_of(where, None, inputs))


def _check_results(results: Any) -> None:
    if not isinstance(results, Mapping):
        raise TypeError(
            f"results is {results!r}; it must map names to operations, as in {{'m': 'mean'}}"
        )
    if len(results) == 0:
        raise ValueError("results is empty; it must name an operation, as in {'m': 'mean'}")
    for name, operation in results.items():
        if not isinstance(name, str) or not name.isidentifier():
            raise ValueError(f"{name!r} cannot name a result; it must be an identifier")
        if not isinstance(operation, str) and code_of(operation) is None:
            raise TypeError(
                f"results[{name!r}] is {operation!r}; it must be a name, such as 'mean', "
                "or an Operation"
            )
