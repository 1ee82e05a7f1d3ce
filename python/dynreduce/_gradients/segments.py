"""The rules of reductions.py, for a call with offsets or take.

The common shape is that of the gathered x. A result then no longer broadcasts to its elements, so
it is looked up by each position's segment. Every sum is a reduction of segments, so none depends
on the order in which a GPU's threads arrive.
"""

from functools import cached_property
from typing import Any

import torch

from .._api import reduce
from .reduced import Reduced, Term, both
from .reductions import REDUCTION, broadcast_sum, summed_terms
from .saved import Derivative, Saved, only


class Segmented(Reduced):
    """A tensor "for each result" has one entry for each segment along the reduced axis."""

    def __init__(self, saved: Saved) -> None:
        super().__init__(saved)
        (self.axis,) = saved.axes
        self.length = saved.shape[self.axis]
        self.offsets: Any = saved.inputs.get("offsets")
        self.take: Any = saved.inputs.get("take")
        if self.take is not None and self.given_x is not None:
            self.given_x = self.given_x.index_select(self.axis, self._sources(self.given_x.shape))

    def with_axes(self, result: Any) -> Any:
        return super().with_axes(result) if self.offsets is None else result

    def total(self, tensor: Any) -> Any:
        return self._of_segments(tensor, "sum")

    def spread(self, tensor: Any) -> Any:
        return tensor if self.offsets is None else tensor.index_select(self.axis, self._segments)

    @cached_property
    def count(self) -> Any:
        if self.kept is None:
            return super().count
        elements = self.total(self.kept)
        if self.weights is None:
            return elements.clamp(min=1).to(self.real)
        # Without elements, a second derivative would be 0 / 0.
        return only(elements > 0, self.total(self.weights), 1)

    def computed(self, operation: str) -> Any:
        saved = self.saved
        return self._of_segments(
            self.given_x.expand(saved.shape),
            operation,
            where=saved.inputs.get("where"),
            weights=saved.inputs.get("weights"),
            dtype=self.real,
            nan=saved.request.nan,
            empty=None if self.offsets is None else 0,
        )

    def summed(self, label: str, term: Term) -> Any:
        if label == "x" and self.take is not None:
            return self._scattered(term)
        return broadcast_sum(self, label, term._replace(scale=self.spread(term.scale)))

    def _scattered(self, term: Term) -> Any:
        """The gradient of x: for each of its positions, the sum over those that took it.

        Sorted by their source, those are segments. The results' gradients are gathered as they are
        read, so a plain sum or mean has no temporary of the gathered shape.
        """
        saved, axis, (scale, slope, chosen) = self.saved, self.axis, term
        wanted = saved.wanted["x"]
        own = saved.padded(wanted.shape)
        sources, order = self._sources(own).sort(stable=True)
        bounds = torch.searchsorted(sources, torch.arange(own[axis] + 1, device=order.device))

        def in_order(tensor: Any) -> Any:
            is_constant = tensor is None or tensor.shape[axis] == 1
            return tensor if is_constant else tensor.index_select(axis, order)

        others = [a for a in saved.broadcast_axes("x") if a != axis]
        is_lone = not others and len(saved.request.operations) == 1
        gradient = reduce(
            scale,
            "sum",
            axis,
            where=in_order(self.kept if chosen is None else chosen),
            weights=in_order(slope),
            offsets=bounds,
            take=torch.zeros_like(order) if self.offsets is None else self._segments[order],
            check=False,
            dtype=wanted.dtype if is_lone and wanted.dtype.itemsize > 1 else self.real,
            reproducible=saved.request.reproducible,
        )
        return saved.total(gradient, others)

    def _sources(self, shape: Any) -> Any:
        """The positions of `take`, clamped as an unchecked call clamps them."""
        return self.take.long().clamp(0, shape[self.axis] - 1).expand(self.length)

    @cached_property
    def _offsets_passed(self) -> Any:
        """For each position, how many offsets are not after it."""
        positions = torch.arange(self.length, device=self.offsets.device)
        return torch.searchsorted(self.offsets.long().contiguous(), positions, right=True)

    @cached_property
    def _segments(self) -> Any:
        """For each position its segment, or the nearest for one that is in none."""
        return (self._offsets_passed - 1).clamp(0, self.offsets.shape[0] - 2)

    def _mask(self) -> Any:
        if self.offsets is None:
            return super()._mask()
        passed = self._offsets_passed
        is_inside = (passed > 0) & (passed < self.offsets.shape[0])
        along = [n if a == self.axis else 1 for a, n in enumerate(self.saved.shape)]
        return both(super()._mask(), is_inside.view(along))

    def _largest(self, tensor: Any) -> Any:
        largest = self._of_segments(tensor, "max", empty=None if self.offsets is None else 0)
        return self.spread(largest)

    def _of_segments(self, tensor: Any, operation: str, **options: Any) -> Any:
        shape = [self.length if a == self.axis else n for a, n in enumerate(tensor.shape)]
        return reduce(
            tensor.expand(shape),
            operation,
            self.axis,
            offsets=self.offsets,
            check=False,
            keepdims=True,
            reproducible=self.saved.request.reproducible,
            **options,
        )


def _gradients(saved: Saved) -> dict[str, Any]:
    return summed_terms(Segmented(saved), Segmented.summed)


SEGMENTS = Derivative(REDUCTION.reads, _gradients)
