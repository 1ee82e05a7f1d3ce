"""What a backward pass knows of its call, and the sums that all derivatives share."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from .._api import reduce
from .._request import Request
from .._symbols import surely


class Wanted(NamedTuple):
    """An input that needs a gradient."""

    shape: tuple[int, ...]
    dtype: Any


@dataclasses.dataclass
class Saved:
    request: Request
    # The shape to which the inputs broadcast.
    shape: tuple[int, ...]
    # Both know an input by its label, such as "x" or "where". One that no rule reads is missing.
    inputs: dict[str, Any]
    wanted: dict[str, Wanted]
    # The arrays of the result, with None for those that no rule reads, and their gradients.
    results: Sequence[Any]
    grads: Sequence[Any]
    # The type of the arithmetic.
    real: Any
    # Whether nothing will differentiate or batch this pass, so that it may use fused kernels.
    may_fuse: bool

    def __post_init__(self) -> None:
        rank, axes = len(self.shape), self.request.axes
        # A tensor of no axes may have been given the axis 0.
        self.axes = tuple(range(rank) if axes is None or not rank else [a % rank for a in axes])
        self.length = math.prod([self.shape[axis] for axis in self.axes])

    def input(self, label: str) -> Any:
        """With as many axes as the common shape, or None if the call has no such input."""
        tensor = self.inputs.get(label)
        if tensor is None or tensor.ndim == len(self.shape):
            return tensor
        return tensor.reshape(self.padded(tensor.shape))

    def padded(self, shape: Sequence[int]) -> tuple[int, ...]:
        return (*[1] * (len(self.shape) - len(shape)), *shape)

    def with_axes(self, result: Any) -> Any:
        """As if the call had kept the reduced axes."""
        if result is None or self.request.keepdims:
            return result
        return result.reshape([1 if a in self.axes else n for a, n in enumerate(self.shape)])

    def total(self, tensor: Any, axes: Sequence[int] | None = None) -> Any:
        """The sum over `axes` of the tensor broadcast to the common shape. It keeps those axes."""
        axes = self.axes if axes is None else axes
        own = tuple([axis for axis in axes if not surely(tensor.shape[axis] == 1)])
        repeats = math.prod([self.shape[axis] for axis in axes if axis not in own])
        if own and self.request.reproducible and tensor.is_floating_point():
            tensor = reduce(tensor, "sum", own, keepdims=True, reproducible=True)
        elif own:
            tensor = tensor.sum(own, keepdim=True)
        return tensor if surely(repeats == 1) else tensor * repeats

    def broadcast_axes(self, label: str) -> tuple[int, ...]:
        """Those along which an input was repeated, so that its gradient is a sum."""
        own = self.padded(self.wanted[label].shape)
        lengths = enumerate(self.shape)
        return tuple([a for a, n in lengths if surely(own[a] == 1) and not surely(n == 1)])

    def shaped_like(self, label: str, gradient: Any) -> Any:
        shape, dtype = self.wanted[label]
        gradient = cast(gradient, dtype).expand(self.padded(shape))
        return gradient if gradient.ndim == len(shape) else gradient.reshape(shape)


class Derivative(NamedTuple):
    """Of a whole call."""

    # From the request, x's type, the results, and whether there are weights or a second factor:
    # whether to save x, and which results.
    reads: Callable[[Request, Any, Sequence[Any], bool], tuple[bool, list[int]]]
    # The gradients by label. One that is missing is zero.
    gradients: Callable[[Saved], dict[str, Any]]


def cast(tensor: Any, dtype: Any) -> Any:
    """Tensor.to costs microseconds even where it has nothing to do."""
    return tensor if tensor is None or tensor.dtype == dtype else tensor.to(dtype)


def holds(wide: Any, narrow: Any) -> bool:
    """Whether every number of one float type is one of another."""
    return bool(wide == narrow or wide.itemsize > narrow.itemsize)


def only(kept: Any, tensor: Any, otherwise: float = 0) -> Any:
    """Unlike a product with the mask, this also removes NaN and infinity. None keeps everything."""
    return tensor if kept is None else torch.where(kept, tensor, otherwise)
