"""A tensor as a rule sees it: a layout, and a place among the buffers of a call."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

from .. import _native
from .._layout import packed_strides
from .._torch import torch_type
from .._types import LONG_NAMES

ELEMENT_BYTES = {
    name: torch_type(name).itemsize for name, long in LONG_NAMES.items() if hasattr(torch, long)
}


class DeclinedError(Exception):
    """This kind of call goes to PyTorch's own kernel. The report gives the reason."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Array(NamedTuple):
    # The number of its tensor, as in native/recipe.hpp.
    slot: int
    type: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    # In bytes, from the tensor's first element.
    offset: int = 0

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def size_along(self, axes: Sequence[int]) -> int:
        return math.prod([self.shape[axis] for axis in axes])

    def axes_besides(self, axes: Sequence[int]) -> tuple[int, ...]:
        return tuple([axis for axis in range(self.rank) if axis not in axes])

    def is_packed(self) -> bool:
        return self._long_strides() == self._packed()._long_strides()

    def overlaps_itself(self) -> bool:
        return _native.Memory(0, 1, self.shape, self.strides).may_overlap_itself()

    def reshaped(self, shape: Sequence[int]) -> Array:
        """The same elements in row-major order. It may add and drop axes of length 1, and cut up
        or join axes that are evenly spaced."""
        shape = tuple(shape)
        if math.prod(shape) != self.size:
            raise DeclinedError("a tensor of an unexpected shape")
        if self.size == 0:
            return self._replace(shape=shape)._packed()
        # Both lists of axes are used up from the innermost.
        own = [(n, s) for n, s in zip(self.shape, self.strides, strict=True) if n != 1]
        strides: list[int] = []
        left, stride = 1, 1
        for length in reversed(shape):
            if left == 1 and length != 1:
                left, stride = own.pop()
            while left % length != 0:
                outer_length, outer_stride = own.pop()
                if outer_stride != left * stride:
                    raise DeclinedError("a tensor whose strides allow no view")
                left *= outer_length
            strides.insert(0, stride)
            left, stride = left // length, stride * length
        return self._replace(shape=shape, strides=tuple(strides))

    def along(self, x: Array, axes: Sequence[int]) -> Array:
        """The view that lies along these axes of x, and has length 1 on the others."""
        return self.reshaped([n if axis in axes else 1 for axis, n in enumerate(x.shape)])

    def _packed(self) -> Array:
        return self._replace(strides=packed_strides(self.shape))

    def _long_strides(self) -> list[int]:
        return [s for n, s in zip(self.shape, self.strides, strict=True) if n > 1]
