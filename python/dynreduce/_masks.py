"""From the masks of numpy.ma arrays and `where` to the one mask that the engine takes."""

import math
from typing import Any

import numpy as np

from ._operands import Operand, Operands

# The most elements of several masks that are joined at a time.
JOINED_ELEMENTS = 1 << 20


class JoinedMask:
    """True where any of `hiding` is true, or `where` is false. It is computed a part at a time."""

    def __init__(self, hiding: list[Any], where: Any) -> None:
        self._hiding, self._where = hiding, where
        self.arrays = hiding if where is None else [*hiding, where]
        self.shape = np.broadcast(*self.arrays).shape

    def part(self, shape: tuple[int, ...], index: Any = ...) -> Any:
        """What the mask, broadcast to `shape`, holds at `index`."""
        others = [np.broadcast_to(mask, shape)[index] for mask in self._hiding]
        # Its axes lie in the order of the masks' own, which is usually that of the data.
        joined = np.empty_like(others[0])
        if self._where is None:
            np.logical_or(others.pop(), others.pop(), out=joined)
        else:
            np.logical_not(np.broadcast_to(self._where, shape)[index], out=joined)
        for mask in others:
            np.logical_or(joined, mask, out=joined)
        return joined


def one_mask(hiding: list[Any], where: Any, shape: tuple[int, ...]) -> Operand | None:
    """A single mask is read where it lies. `shape` is that of the call."""
    if not hiding:
        return None if where is None else Operand("where", "", where)
    if len(hiding) == 1 and where is None:
        return Operand("unless", "", hiding[0])
    if 0 in shape:
        return blank_mask(shape)
    joined = JoinedMask(hiding, where)
    is_small = math.prod(joined.shape) <= JOINED_ELEMENTS
    return Operand("unless", "", joined.part(joined.shape) if is_small else joined)


def blank_mask(shape: tuple[int, ...]) -> Operand:
    """It hides nothing, and takes no memory."""
    return Operand("unless", "", np.broadcast_to(False, shape))


def has_joined_mask(operands: Operands) -> bool:
    return bool(operands) and isinstance(operands[-1].array, JoinedMask)


def with_whole_mask(operands: Operands) -> Operands:
    """In place of the joined one, at the cost of a byte for each of its elements."""
    joined = operands[-1].array
    return (*operands[:-1], Operand("unless", "", joined.part(joined.shape)))


def with_blank_mask(operands: Operands) -> Operands:
    """In place of the joined one, for the checks that need a layout of each array."""
    return (*operands[:-1], blank_mask(operands[-1].array.shape))
