"""A call's arguments, checked. torch.compile traces this code, so it keeps to plain Python."""

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._operands import Operands
from ._operation import Code, code_of
from ._transform import Transform
from ._types import operations_that_give, spelt_out, type_named

# NamedArguments as a plain tuple, which a repeated call can make and look up in far less time.
Arguments = tuple[Any, ...]

_EXTREMES = operations_that_give("extreme")
_INDICES = operations_that_give("index")
# What NumPy, PyTorch, pandas and xarray call our keywords.
_OUR_KEYWORDS = {
    "dim": "axis",
    "dims": "axis",
    "axes": "axis",
    "keepdim": "keepdims",
    "ddof": "correction",
    "unbiased": "correction=1",
    "mask": "where",
    "weight": "weights",
    "skipna": "nan='omit'",
    "ptr": "offsets",
    "indptr": "offsets",
    "cu_seqlens": "offsets",
    "lengths": "offsets, which are 0 and the running sums of the lengths",
    "unsafe": "check=False",
    "per_sample_weights": "weights",
}


class NamedArguments(NamedTuple):
    """A call's options as they were passed. They hold no array."""

    op: Any
    axis: Any
    keepdims: Any
    dtype: Any
    nan: Any
    ties: Any
    correction: Any
    indices: Any
    reproducible: Any
    # The fields of a Transform after the first. Then `op` names the function, or is a tuple of the
    # expression and the operations before it.
    transform: Any = None
    # The fields of a Ragged.
    ragged: Any = None


class Ragged(NamedTuple):
    """The options of segments and lists."""

    empty: float | None = None
    # In a key, the `empty` -0.0 would pass for 0.
    is_minus_zero: bool = False
    check: bool = True
    each: bool = False


class Request(NamedTuple):
    operations: tuple[str, ...]
    several: bool
    axes: tuple[int, ...] | None
    keepdims: bool
    types: tuple[str | None, ...]
    nan: str
    ties: str
    correction: float
    indices: bool
    reproducible: bool
    # None for each built-in operation.
    codes: tuple[Code | None, ...]
    operands: Operands = ()
    # With one, the first of `operations` is its function, and the first of `types` its result's.
    transform: Transform | None = None
    ragged: Ragged = Ragged()

    def arguments(self) -> Arguments:
        """Hashable arguments that ask for the same, apart from the values of parameters."""
        op = tuple([code or self.operations[number] for number, code in enumerate(self.codes)])
        dtype = tuple([spelt_out(each) for each in self.types])
        return NamedArguments(
            op=op if self.several else op[0],
            axis=self.axes,
            keepdims=self.keepdims,
            dtype=dtype if self.several else dtype[0],
            nan=self.nan,
            ties=self.ties,
            correction=self.correction,
            indices=self.indices,
            reproducible=self.reproducible,
            transform=None if self.transform is None else self.transform[1:],
            ragged=tuple(self.ragged),
        )

    @property
    def has_positions(self) -> bool:
        return self.indices or any(operation in _INDICES for operation in self.operations)

    def has_indices(self, operation: str) -> bool:
        # Where no operation has any, the engine is asked for them and explains its refusal.
        return self.indices and (
            operation in _EXTREMES or all(other not in _EXTREMES for other in self.operations)
        )

    def kept_axes(self, rank: int) -> list[int]:
        if self.axes is None:
            return []
        return [a for a in range(rank) if a not in self.axes and a - rank not in self.axes]

    def result_shape(self, lengths: Sequence[int], segments: int | None = None) -> tuple[int, ...]:
        kept = self.kept_axes(len(lengths))
        if self.keepdims or segments is not None:
            reduced = 1 if segments is None else segments
            return tuple([length if a in kept else reduced for a, length in enumerate(lengths)])
        return tuple([lengths[a] for a in kept])

    def nested(self, arrays: Sequence[Any]) -> Any:
        """The call's result, from each operation's values followed by any indices."""
        if self.transform is not None:
            return self.transform.nested(arrays)
        if not self.indices:
            return tuple(arrays) if self.several else arrays[0]
        results = []
        start = 0
        for operation in self.operations:
            paired = self.has_indices(operation)
            results.append((arrays[start], arrays[start + 1]) if paired else arrays[start])
            start += 2 if paired else 1
        return tuple(results) if self.several else results[0]

    def as_out(self, arrays: Sequence[Any]) -> Any:
        """The `out` that holds these arrays."""
        if self.transform is None:
            return self.nested(arrays)
        return tuple(arrays) if len(arrays) > 1 else arrays[0]

    def split(self, items: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """Of one item for each array of the result, those for values and those for indices."""
        values: list[Any] = []
        indices: list[Any] = []
        for operation in self.operations:
            values.append(items[len(values) + len(indices)])
            if self.has_indices(operation):
                indices.append(items[len(values) + len(indices)])
        return values, indices

    def types_for(self, out_types: Sequence[str]) -> tuple[str | None, ...]:
        """Each operation's type, as the arrays of `out` choose it."""
        if self.transform is None:
            types = self.split(out_types)[0]
        elif len(out_types) > 1 and out_types[1] != "f32":
            raise TypeError(f"out for the scale is {out_types[1]}; it must be float32")
        else:
            types = [out_types[0], *self.types[1:]]
        for number, asked in enumerate(self.types):
            if asked not in (None, types[number]):
                raise TypeError(f"dtype is {asked} but out is {types[number]}; they must agree")
        return tuple(types)

    def flattened(self, out: Any) -> list[Any]:
        """The inverse of `as_out`."""
        if self.transform is not None:
            is_pair = self.transform.gives_scale and isinstance(out, (tuple, list))
            return _items(out, 2, "out", "q and scale") if is_pair else [out]
        count = len(self.operations)
        results = _items(out, count, "out", "one for each operation") if self.several else [out]
        if not self.indices:
            return results
        arrays = []
        for number, operation in enumerate(self.operations):
            if self.has_indices(operation):
                arrays += _items(results[number], 2, f"out for {operation}", "values and indices")
            else:
                arrays.append(results[number])
        return arrays


def request_of(arguments: Arguments) -> Request:
    op, axis, keepdims, dtype, nan, ties, correction, indices, reproducible = arguments[:9]
    transform = arguments[9] if len(arguments) > 9 else None
    ragged = arguments[10] if len(arguments) > 10 else None
    several = isinstance(op, (tuple, list))
    given = tuple(op) if several else (op,)
    codes = tuple([code_of(each) for each in given])
    operations = tuple([given[i] if code is None else code.op for i, code in enumerate(codes)])
    if not all(isinstance(operation, str) for operation in operations):
        raise TypeError(
            f"op is {op!r}; it must be a name, such as 'sum', an Operation, or a tuple of those"
        )
    if several and isinstance(dtype, (tuple, list)):
        dtypes = _items(dtype, len(operations), "dtype", "one for each operation")
    else:
        dtypes = [dtype] * len(operations)
    return Request(
        operations,
        several,
        None if axis is None else _axes_of(axis),
        _flag("keepdims", keepdims),
        tuple([None if each is None else type_named(each) for each in dtypes]),
        _choice("nan", nan, ("propagate", "omit")),
        _choice("ties", ties, ("first", "last")),
        _number("correction", correction),
        _flag("indices", indices),
        _flag("reproducible", reproducible),
        codes,
        (),
        None if transform is None else _transform_of(operations[0], *transform),
        Ragged() if ragged is None else Ragged(*ragged),
    )


def ragged_of(empty: Any, check: Any, each: Any) -> tuple[Any, ...]:
    """The fields of a Ragged, checked."""
    is_minus_zero = False
    if isinstance(empty, (int, np.integer)) and -(2**63) <= empty < 2**63:
        empty = int(empty)
    elif empty is not None:
        if isinstance(empty, (int, np.integer)) and _number("empty", empty) != int(empty):
            raise ValueError(
                f"empty is {empty}, which would be rounded; it must fit int64, or be a float"
            )
        empty = _number("empty", empty)
        is_minus_zero = empty == 0 and math.copysign(1, empty) < 0
        # A key finds a NaN only by its identity.
        empty = empty if empty == empty else math.nan
    return (empty, is_minus_zero, _flag("check", check), _flag("each", each))


def refuse_keywords(
    function: str, unknown: Mapping[str, Any], ours: Mapping[str, str] = _OUR_KEYWORDS
) -> None:
    for name in unknown:
        advice = f"; dynreduce calls it {ours[name]}" if name in ours else ""
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}{advice}")


def has_plain_axis(arguments: Arguments) -> bool:
    """In a key, 1.0 and True would pass for the axis 1."""
    _, axis, *_ = arguments
    return (
        axis is None or type(axis) is int or (type(axis) is tuple and {*map(type, axis)} <= {int})
    )


def key_of(arguments: Arguments) -> Arguments:
    """The arguments if they can be a cache's key, and otherwise others that ask for the same."""
    if has_plain_axis(arguments):
        try:
            hash(arguments)
            return arguments
        except TypeError:
            pass
    return request_of(arguments).arguments()


request_of_key = functools.lru_cache(256)(request_of)


def _transform_of(
    function: str, statistics: Any, eps: Any, ignore_index: int, results: tuple[str, ...]
) -> Transform:
    if not -(2**63) <= ignore_index < 2**63:
        raise ValueError(f"ignore_index is {ignore_index}; it must fit int64")
    return Transform(
        function, _flag("statistics", statistics), _number("eps", eps), ignore_index, results
    )


def _axes_of(axis: Any) -> tuple[int, ...]:
    axes = []
    for given in axis if isinstance(axis, (tuple, list, range)) else (axis,):
        if type(given) is not int:
            given = _integer_axis(given, axis)
        if not -(2**31) < given < 2**31:
            raise ValueError(f"axis {given} is out of range: an input has at most 32 axes")
        axes.append(given)
    return tuple(axes)


def _integer_axis(given: Any, axis: Any) -> int:
    if isinstance(given, bool) or not hasattr(given, "__index__"):
        raise TypeError(f"axis is {axis!r}; it must be None, an integer or a tuple of integers")
    return operator.index(given)


def _items(given: Any, count: int, name: str, meaning: str) -> list[Any]:
    if not isinstance(given, (tuple, list)):
        raise TypeError(f"{name} is a {type(given).__name__}; it must be a tuple: {meaning}")
    if len(given) != count:
        raise ValueError(f"{name} has {len(given)} items; it needs {count}: {meaning}")
    return list(given)


def _flag(name: str, given: Any) -> bool:
    if not isinstance(given, bool) and (hasattr(given, "__len__") or given not in (False, True)):
        raise TypeError(f"{name} is {given!r}; it must be True or False")
    return bool(given)


def _choice(name: str, given: Any, choices: tuple[str, str]) -> str:
    if not isinstance(given, str) or given not in choices:
        raise ValueError(f"{name} is {given!r}; choose {choices[0]!r} or {choices[1]!r}")
    return given


def _number(name: str, given: Any) -> float:
    if not isinstance(given, (int, float)) and (
        hasattr(given, "__len__") or not hasattr(given, "__float__")
    ):
        raise TypeError(f"{name} is {given!r}; it must be a number")
    try:
        return float(given)
    except OverflowError:
        raise ValueError(f"{name} is {given!r}; it must be finite") from None
