"""All that a plan knows of an array."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

# A back end and a device's number.
Place = tuple[str, int]
# The axes as they lie in memory, from the outermost. None at all means row-major.
Order = tuple[int, ...]


class Layout(NamedTuple):
    """native/view.cpp makes these too."""

    backend: str
    device: int
    type: str
    lengths: tuple[int, ...]
    # In elements. None at all means packed in row-major order.
    strides: tuple[int, ...] = ()
    # Only for a list, whose one axis joins its arrays. native/list_view.cpp packs their
    # layouts into this.
    items: bytes | None = None

    @property
    def place(self) -> Place:
        return (self.backend, self.device)

    @property
    def place_name(self) -> str:
        return f"{self.backend}:{self.device}"


def packed_strides(lengths: Sequence[int], order: Order = ()) -> tuple[int, ...]:
    axes = order or range(len(lengths))
    strides = [1] * len(lengths)
    for inner, outer in itertools.pairwise(reversed(axes)):
        strides[outer] = strides[inner] * max(lengths[inner], 1)
    return tuple(strides)


def order_of(lengths: Sequence[int], strides: Sequence[int], shape: Sequence[int]) -> Order:
    """That of an array's axes once it is broadcast to `shape`. The numbers may be symbols."""
    added = len(shape) - len(lengths)
    steps = {
        axis: abs(stride)
        for axis, stride in enumerate(strides, added)
        if stride != 0 and lengths[axis - added] == shape[axis]
    }

    def compare(axis: int, other: int) -> int:
        if steps[axis] != steps[other]:
            return -1 if steps[axis] > steps[other] else 1
        # In a dense array, only an axis of length 1 has the stride of the one outside it.
        return -1 if shape[axis] != 1 and shape[other] == 1 else 0

    # Strides say nothing about a broadcast axis, so it stays where it is.
    by_stride = iter(sorted(steps, key=functools.cmp_to_key(compare)))
    order = tuple([next(by_stride) if axis in steps else axis for axis in range(len(shape))])
    return () if order == tuple(range(len(shape))) else order
