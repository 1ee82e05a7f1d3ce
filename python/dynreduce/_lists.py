"""A list of arrays, as one view whose elements are those of all, joined."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from typing import Any

from . import _native
from ._layout import Layout
from ._operands import PlainOperands, named
from ._request import Request
from ._types import FLOATS, LONG_NAMES

MIXING_RULE = (
    "lists may mix floats of up to 32 bits, and with dtype=float64 all floats, unless "
    "reproducible. Convert any other types to one"
)


def check_list_call(request: Request, operands: PlainOperands) -> None:
    """torch.compile traces this."""
    if request.transform is not None:
        raise TypeError(
            f"x is a list of arrays, and {request.transform.function} takes one array; "
            "join them with stack or concatenate"
        )
    if request.axes is not None:
        raise ValueError(
            "x is a list of arrays, and takes no axis; pass each=True for a result for each "
            "array, or join them with stack or concatenate"
        )
    for operand in named(operands):
        raise TypeError(f"x is a list of arrays, and takes no {operand.label}; pass one array")


def joined(views: Sequence[_native.View]) -> _native.View:
    for number, view in enumerate(views):
        if view.layout.place != views[0].layout.place:
            raise other_device(views[0].layout.place_name, number, view.layout.place_name)
    return _native.View.of_list(views)


def other_device(first: Any, number: int, other: Any) -> ValueError:
    return ValueError(
        f"x[0] is on {first}, and x[{number}] is on {other}; they must be on one device"
    )


def family_of(request: Request, dtype: str) -> str:
    """Types may be mixed if this is the same for them."""
    if dtype in FLOATS:
        if set(request.types) == {"f64"} and not request.reproducible:
            return "any float"
        if dtype != "f64":
            return "a float of up to 32 bits"
    return LONG_NAMES[dtype]


def refuse_mixture(request: Request, types: Sequence[str]) -> None:
    families = {dtype: family_of(request, dtype) for dtype in types}
    for dtype, family in families.items():
        if family != families[types[0]]:
            raise ValueError(
                f"x[0] is {families[types[0]]}, and x[{types.index(dtype)}] is {family}; "
                f"{MIXING_RULE}"
            )


def common_type(types: Collection[str]) -> str:
    """The input type whose results a mixture of these gives."""
    if len(set(types)) == 1:
        return next(iter(types))
    return "f64" if "f64" in types else "f32"


def types_in(layout: Layout) -> list[str]:
    """One for each array of a list."""
    return [dtype for dtype, _ in _native.arrays_of_list(layout.items or b"")]


@functools.lru_cache(16)
def has_empty_array(layout: Layout) -> bool:
    return any(0 in lengths for _, lengths in _native.arrays_of_list(layout.items or b""))
