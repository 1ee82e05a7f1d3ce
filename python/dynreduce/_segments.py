"""What `offsets` and `take` must be. The engine checks their values."""

from collections.abc import Sequence

from . import _native
from ._operands import Operand
from ._request import Request
from ._symbols import surely
from ._types import FLOATS, LONG_NAMES

# Kernels read positions of these types. Other integers are converted first.
POSITION_TYPES = ("i32", "i64")


def check_positions(operand: Operand) -> None:
    """The operand holds its layout."""
    layout = operand.array
    if layout.type in FLOATS or layout.type == "bool":
        raise TypeError(
            f"{operand.label} has elements of {LONG_NAMES[layout.type]}; they must be integers"
        )
    if len(layout.lengths) != 1:
        raise ValueError(f"{operand.label} has shape {layout.lengths}; it must have one axis")
    if operand.role == "offsets":
        count_of_segments(layout.lengths)


def count_of_segments(shape_of_offsets: Sequence[int]) -> int:
    if surely(shape_of_offsets[0] == 0):
        raise ValueError("offsets is empty; it needs one entry more than there are segments")
    return shape_of_offsets[0] - 1


def add_segments(problem: _native.Problem, request: Request) -> None:
    """The request's operands hold their layouts."""
    given = {each.role: _positions(each) for each in request.operands if each.is_positions}
    empty, _, check, _ = request.ragged
    if given:
        problem.set_segments(given.get("offsets"), given.get("take"), empty, check)
    elif empty is not None:
        raise TypeError(
            f"empty is {empty}, and there are no segments; pass offsets or take too, or a list"
        )


def _positions(operand: Operand) -> _native.Positions:
    check_positions(operand)
    layout = operand.array
    dtype = layout.type if layout.type in POSITION_TYPES else "i64"
    return _native.Positions(dtype, layout.lengths[0], layout.strides[0] if layout.strides else 1)
