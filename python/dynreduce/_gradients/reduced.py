"""The quantities of one reduction that its derivatives are written in. Each is computed once."""

from functools import cached_property
from typing import Any, NamedTuple

import torch

from .._api import reduce
from .fused import is_eager, takes_text
from .saved import Saved, only


class Term(NamedTuple):
    """The gradient `scale * slope` at the elements that are `chosen`, and 0 at the others."""

    # One number for each result.
    scale: Any
    # One for each element. None stands for 1.
    slope: Any = None
    # None stands for all that the call has not left out.
    chosen: Any = None


class Reduced:
    """All tensors here have as many axes as the common shape, and broadcast to it."""

    def __init__(self, saved: Saved) -> None:
        self.saved, self.real = saved, saved.real
        self.weights_label = "y" if "y" in saved.inputs else "weights"
        # A dot product is a weighted sum.
        self.given_x, self.given_weights = saved.input("x"), saved.input(self.weights_label)

    def with_axes(self, result: Any) -> Any:
        return self.saved.with_axes(result)

    def total(self, tensor: Any) -> Any:
        """From one number for each element to their sum for each result."""
        return self.saved.total(tensor)

    def spread(self, tensor: Any) -> Any:
        """From one number for each result to that number at each of its elements."""
        return tensor

    @cached_property
    def fuses(self) -> bool:
        """Whether one kernel should give the gradient of a narrow x, in place of wide temporaries.

        It rounds, so nothing may be added afterwards. A compiler fuses the formula by itself.
        """
        saved, x = self.saved, self.given_x
        is_whole = len(saved.request.operations) == 1 and x.shape == saved.shape
        is_narrow = x.dtype != self.real and self.given_weights is None
        return is_narrow and saved.may_fuse and is_eager(x) and is_whole and takes_text(x)

    @cached_property
    def kept(self) -> Any:
        """False where the mask or NaN omission leaves an element out. None if neither can."""
        kept = self._mask()
        if self.saved.request.nan == "omit":
            for tensor in (self.given_x, self.saved.input("y")):
                if tensor is not None:
                    kept = both(kept, ~tensor.isnan())
        return kept

    def _mask(self) -> Any:
        return self.saved.input("where")

    @cached_property
    def x(self) -> Any:
        """With 0 for the elements that are left out."""
        return only(self.kept, self.given_x.to(self.real))

    @cached_property
    def signs(self) -> Any:
        """In the type of x where PyTorch has arithmetic for that."""
        return (self.given_x if self.given_x.itemsize > 1 else self.x).sign()

    @cached_property
    def weights(self) -> Any:
        """Measured in `unit`, with 0 for those that are left out."""
        return None if self.given_weights is None else self._kept_weights / self.unit

    @cached_property
    def unit(self) -> Any:
        """A power of two near the largest weight, so that their sum stays in range."""
        if self.given_weights is None:
            return 1
        largest = self._largest(self._kept_weights.detach().abs())
        return (largest.log2().floor() - 1).exp2().clamp(min=torch.finfo(self.real).tiny)

    def _largest(self, tensor: Any) -> Any:
        """At each element, the largest of its reduction."""
        return tensor.amax(self.saved.axes, keepdim=True) if self.saved.axes else tensor

    @cached_property
    def _kept_weights(self) -> Any:
        return only(self.kept, self.given_weights.to(self.real))

    @cached_property
    def count(self) -> Any:
        """The number of elements or the sum of the weights. It may be a plain number."""
        if self.kept is None:
            return self.saved.length if self.weights is None else self.total(self.weights)
        elements = self.total(self.kept)
        if self.weights is None:
            return elements.clamp(min=1).to(self.real)
        # Without elements, a second derivative would be 0 / 0.
        return only(elements > 0, self.total(self.weights), 1)

    @cached_property
    def freedom(self) -> Any:
        """What a variance is divided by, or NaN where the variance is not defined."""
        freedom = self.count - self.saved.request.correction / self.unit
        if not isinstance(freedom, torch.Tensor):
            return freedom if freedom > 0 else torch.nan
        is_defined = freedom > 0
        if self.weights is not None:
            is_defined = is_defined & (self.total(self.weights < 0) == 0)
        return only(is_defined, freedom, torch.nan)

    @cached_property
    def half_deviations(self) -> Any:
        """(x - mean) / 2, which unlike x - mean cannot overflow."""
        return torch.add(self.spread(self.computed("mean") / -2), self.x, alpha=0.5)

    def computed(self, operation: str) -> Any:
        """Another reduction of the same elements, which is not rounded to a narrow type."""
        saved, request = self.saved, self.saved.request
        return reduce(
            self.given_x.expand(saved.shape),
            operation,
            saved.axes,
            where=saved.inputs.get("where"),
            weights=saved.inputs.get("weights"),
            keepdims=True,
            dtype=self.real,
            nan=request.nan,
            correction=request.correction if operation in ("var", "std") else 0,
            reproducible=request.reproducible,
        )

    def is_at(self, index: Any) -> Any:
        """True at the element with this index, which counts through the axes as listed."""
        shape, axes = self.saved.shape, self.saved.axes
        # The index of a reduction without elements is -1.
        found = index >= 0
        for axis in reversed(axes):
            along = [n if a == axis else 1 for a, n in enumerate(shape)]
            positions = torch.arange(shape[axis], device=index.device).view(along)
            found = found & (positions == index % shape[axis])
            index = index // shape[axis]
        return found


def both(mask: Any, other: Any) -> Any:
    return other if mask is None else mask & other
