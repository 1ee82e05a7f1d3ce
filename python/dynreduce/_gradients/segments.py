"""The rules of reductions.py, for a call with offsets or take.

The common shape is that of the gathered x. A result then no longer broadcasts to its elements, so
it is looked up by each position's segment. Every sum is a reduction of segments, so none depends
on the order in which a GPU's threads arrive.
"""

from functools import cached_property
from typing import Any

import torch

from .._api import reduce
from .._symbols import surely
from .reduced import Reduced, Term, both
from .reductions import REDUCTION, broadcast_sum, summed_terms
from .saved import Derivative, Saved, only


class Segmented(Reduced):
    """A tensor "for each result" has one entry for each segment along the reduced axis."""

    def __init__(self, saved: Saved) -> None:
        super().__init__(saved)
        (self.axis,) = saved.axes
        self.length = saved.shape[self.axis]
        self.take: Any = saved.inputs.get("take")
        # A compiled graph may learn only as it runs that there is no segment. Positions need one
        # to look up, so they get an empty one more.
        offsets: Any = saved.inputs.get("offsets")
        self._is_padded = offsets is not None and not surely(offsets.shape[0] > 1)
        self.offsets: Any = torch.cat([offsets, offsets[-1:]]) if self._is_padded else offsets
        if self.take is not None and self.given_x is not None:
            self.given_x = self.given_x.index_select(self.axis, self._sources(self.given_x.shape))

    def with_axes(self, result: Any) -> Any:
        if self._is_padded and result is not None:
            zeros = result.new_zeros(self._with_length(result.shape, 1))
            return torch.cat([result, zeros], self.axis)
        return super().with_axes(result) if self.offsets is None else result

    def total(self, tensor: Any) -> Any:
        return self._of_segments(tensor, "sum")

    def spread(self, tensor: Any) -> Any:
        return tensor if self.offsets is None else tensor.index_select(self.axis, self._segments)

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
        others = [a for a in saved.broadcast_axes("x") if a != axis]
        chosen = self.kept if chosen is None else chosen
        # The batches of autograd's is_grads_batched pass through no operator but PyTorch's own.
        if torch._C._functorch.is_legacy_batchedtensor(scale):
            terms = self.spread(scale).to(self.real) * (1 if slope is None else slope.to(self.real))
            terms = only(chosen, terms).expand(saved.shape)
            zeros = self.take.new_zeros(self._with_length(saved.shape, own[axis]), dtype=self.real)
            return saved.total(zeros.index_add(axis, self._sources(own), terms), others)
        sources, order = self._sources(own).sort(stable=True)
        bounds = torch.searchsorted(sources, torch.arange(own[axis] + 1, device=order.device))

        def in_order(tensor: Any) -> Any:
            is_constant = tensor is None or surely(tensor.shape[axis] == 1)
            return tensor if is_constant else tensor.index_select(axis, order)

        is_lone = not others and len(saved.request.operations) == 1
        gradient = reduce(
            scale,
            "sum",
            axis,
            where=in_order(chosen),
            weights=in_order(slope),
            offsets=bounds,
            take=torch.zeros_like(order) if self.offsets is None else self._segments[order],
            check=False,
            dtype=wanted.dtype if is_lone and wanted.dtype.itemsize > 1 else self.real,
            reproducible=saved.request.reproducible,
        )
        return saved.total(gradient, others)

    def _with_length(self, shape: Any, length: Any) -> list[Any]:
        return [length if a == self.axis else n for a, n in enumerate(shape)]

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
        along = self._with_length([1] * len(self.saved.shape), self.length)
        return both(super()._mask(), is_inside.view(along))

    def _largest(self, tensor: Any) -> Any:
        largest = self._of_segments(tensor, "max", empty=None if self.offsets is None else 0)
        return self.spread(largest)

    def _of_segments(self, tensor: Any, operation: str, **options: Any) -> Any:
        return reduce(
            tensor.expand(self._with_length(tensor.shape, self.length)),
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
