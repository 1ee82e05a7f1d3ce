"""From what NumPy's users hold to a plain ndarray with the same meaning."""

import array
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ._library import name_of

_NUMBERS = (numbers.Number, np.generic)
_TEXT = (str, bytes)
# Sequences that can hold nothing but numbers of one type.
_BUFFERS = (array.array, memoryview, bytearray)
_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")


def array_of(name: str, x: Any, keeps_mask: bool = False) -> np.ndarray[Any, Any]:
    """It shares the memory of `x` where that has any."""
    if is_array(x) or isinstance(x, _BUFFERS):
        # Unlike asarray, this keeps a subclass that __array__ returns, such as netCDF's masks.
        given = np.asanyarray(x)
        refuse_subclass(name, given, is_own=given is x, keeps_mask=keeps_mask)
        return given if isinstance(given, np.ma.MaskedArray) else np.asarray(given)
    if not isinstance(x, (numbers.Number, Sequence)) or isinstance(x, _TEXT):
        raise TypeError(
            f"{name} is a {name_of(type(x))}; it must be an array of NumPy, PyTorch, CuPy or JAX, "
            f"an object with __array__ or __dlpack__, a number or a list{_way_to_list(name, x)}"
        )
    kinds = _kinds_of_numbers(name, x) if isinstance(x, Sequence) else {type(x)}
    try:
        converted = np.asarray(x)
    except ValueError as error:
        advice = "; pass each=True for a result for each item" if name == "x" else ""
        raise ValueError(
            f"the items of {name} differ in shape, so they make no one array{advice}"
        ) from error
    if kinds and kinds <= {int, bool} and converted.dtype.kind not in "biu":
        return _beyond_int64(name, x)
    return converted


def rows_of(items: Sequence[Any]) -> list[np.ndarray[Any, Any]]:
    """An array for each number or list of numbers, of the type that they would have together."""
    rows = [array_of(f"x[{number}]", item) for number, item in enumerate(items)]
    types = {row.dtype for row in rows if row.size}
    common = np.result_type(*types or [float])
    # NumPy would round int64 beside uint64 to floats. Left as they are, they are refused.
    if common.kind == "f" and types and all(dtype.kind in "biu" for dtype in types):
        return rows
    return [row.astype(common, copy=False) for row in rows]


def _way_to_list(name: str, x: Any) -> str:
    if isinstance(x, Mapping):
        return f", such as list({name}.values())"
    return f", such as list({name})" if isinstance(x, Iterable) and not isinstance(x, _TEXT) else ""


def is_array(x: Any) -> bool:
    return any(hasattr(x, protocol) for protocol in _PROTOCOLS)


def holds_arrays(items: Sequence[Any]) -> bool:
    """Otherwise a list is one array of numbers."""
    kinds = [kind for kind in set(map(type, items)) if not issubclass(kind, _NUMBERS)]
    return any(is_array(kind) or hasattr(kind, "__dlpack__") for kind in kinds)


def refuse_subclass(
    name: str, given: np.ndarray[Any, Any], is_own: bool = True, keeps_mask: bool = False
) -> None:
    """A subclass that takes over NumPy's functions means more than its elements say."""
    kind = type(given)
    if isinstance(given, np.ma.MaskedArray) and not keeps_mask:
        fault = "whose mask would be ignored"
    elif any(
        getattr(kind, hook) is not getattr(np.ndarray, hook)
        for hook in ("__array_function__", "__array_ufunc__")
    ):
        fault = "whose own rules for NumPy's functions, such as a unit or a mask, would be ignored"
    else:
        return
    subject = name if is_own else f"np.asanyarray({name})"
    advice = f"pass np.asarray({name}) for its bare elements"
    if hasattr(given, "filled") and name.startswith("x["):
        advice += f", or {subject}.compressed() for those that are not masked"
    elif hasattr(given, "filled") and name not in ("out", "offsets", "take"):
        advice += f", and where=~{subject}.mask to skip masked ones"
    raise TypeError(f"{subject} is a {name_of(kind)}, {fault}; {advice}")


def _kinds_of_numbers(name: str, items: Sequence[Any]) -> set[type]:
    """Refuses any other item, since NumPy would strip an array in a list of its mask or unit."""
    kinds = set(map(type, items))
    found = {kind for kind in kinds if issubclass(kind, _NUMBERS)}
    if found == kinds:
        return found
    for number, item in enumerate(items):
        if type(item) in found:
            continue
        place = f"{name}[{number}]"
        if isinstance(item, np.ndarray):
            refuse_subclass(place, item)
        if is_array(item) or hasattr(item, "__dlpack__"):
            raise TypeError(
                f"{place} is a {name_of(type(item))}; only x may hold arrays, as one flat list or "
                "tuple, so make that, or join the arrays with stack or concatenate"
            )
        if not isinstance(item, Sequence) or isinstance(item, _TEXT):
            raise TypeError(f"{place} is a {name_of(type(item))}; a list may hold only numbers")
        found |= _kinds_of_numbers(place, item)
    return found


def _beyond_int64(name: str, integers: Any) -> np.ndarray[Any, Any]:
    """NumPy would round these to floats, or keep them as objects."""
    try:
        return np.asarray(integers, np.uint64)
    except OverflowError:
        raise ValueError(
            f"the integers of {name} fit neither int64 nor uint64; "
            f"pass np.array({name}, float) to round them"
        ) from None
