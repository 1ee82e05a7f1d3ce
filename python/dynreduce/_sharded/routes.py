"""The three ways from the ranks' pieces to everyone's result.

A constructor allocates all that the route's collectives need. Once every rank is known to have got
that far, one that fails can still take part in them, and tell the others in the last.
"""

import itertools
import math
from typing import Any

from .. import _native
from .._layout import Place
from .._problem import common_lengths
from .._torch import Torch
from .agreement import ENCLOSED_BYTES, NOTE_BYTES, Whole
from .link import HEAD_BYTES, Link, empty_bytes
from .piece import Block, Piece
from .results import Parts, Results, checked_types, copy_to_twin, in_numpy, twin_on
from .states import Steps

# Their last bits depend on each machine's maths library.
_INEXACT = ("logsum", "logsumexp")


class Enclosed:
    """A few states travel within the first collective, and every rank finishes them itself."""

    def __init__(self, link: Link, results: Results, steps: Steps) -> None:
        self._link, self._results, self._steps = link, results, steps
        self.records = empty_bytes(results.count * steps.record_bytes, results.device)
        steps.reduce(self.records)
        self._landing = None
        if results.device != link.wire():
            self._landing = empty_bytes(link.size * NOTE_BYTES, results.device)

    @classmethod
    def if_possible(cls, link: Link, piece: Piece, block: Block, place: Place) -> "Enclosed | None":
        request = piece.task.request
        count = math.prod(request.result_shape(block.lengths))
        if (
            8 * count > ENCLOSED_BYTES
            or piece.task.request.has_positions
            or any(name in _INEXACT for name in request.operations)
            or any(code and code.definition for code in request.codes)
        ):
            return None
        results = Results(piece, block, place)
        steps = Steps(piece, block, place, results, count)
        fits = count * steps.record_bytes <= ENCLOSED_BYTES
        return cls(link, results, steps) if fits else None

    def run(self, whole: Whole) -> Any:
        notes = whole.notes if self._landing is None else self._landing.copy_(whole.notes)
        self._steps.finish(notes[HEAD_BYTES:], self._link.size, NOTE_BYTES, self._results.arrays)
        return self._results.delivered()


class Scattered:
    """Each rank gets everyone's states for a share of the outputs, and hands round its results.

    So what a rank sends does not grow with the group, and each output is finished only once.
    """

    def __init__(
        self, link: Link, piece: Piece, block: Block, place: Place, wire: Any, records: Any = None
    ) -> None:
        self._link, self._piece = link, piece
        self._results = results = Results(piece, block, place, link.size)
        share = results.share
        counts = [max(0, min(share, results.count - rank * share)) for rank in range(link.size)]
        self._steps = Steps(piece, block, place, results, counts[link.rank])
        self._sizes = [count * self._steps.record_bytes for count in counts]
        self.records = records
        if records is None:
            self.records = empty_bytes(sum(self._sizes), results.device)
            if not piece.task.request.has_positions:
                self._steps.reduce(self.records)
        self._outgoing = twin_on(wire, self.records)
        self._incoming = empty_bytes(link.size * self._sizes[link.rank], wire)
        self._landed = twin_on(results.device, self._incoming)
        self._parts = Parts(link, results, share, wire)

    def run(self, whole: Whole) -> Any:
        link = self._link
        link.attempt(self._prepare_outgoing, whole)
        if link.failed:
            # The others merge what they get before they learn of it.
            self._outgoing.zero_()
        link.scatter(self._outgoing, self._sizes, self._incoming)
        link.attempt(self._finish_share)
        for array, rows in zip(self._results.arrays, self._parts.gather(), strict=True):
            array.view_as(rows).copy_(rows)
        return self._results.delivered()

    def _prepare_outgoing(self, whole: Whole) -> None:
        if self._piece.task.request.has_positions:
            checked_types(self._piece, whole.block, whole.place)
            self._steps.reduce(self.records, whole.block, sum(whole.lengths[: self._link.rank]))
        copy_to_twin(self._outgoing, self.records)

    def _finish_share(self) -> None:
        link = self._link
        copy_to_twin(self._landed, self._incoming)
        self._steps.finish(self._landed, link.size, self._sizes[link.rank], self._parts.mine)


class Kept:
    """The shard axis is kept, so each rank has all the elements of its outputs, and no states."""

    def __init__(self, link: Link, piece: Piece, whole: Whole) -> None:
        block, request = whole.block, piece.task.request
        self._results = results = Results(piece, block, whole.place)
        kept = request.kept_axes(len(block.lengths))
        axis = block.axis if request.keepdims else kept.index(block.axis)
        self._outer = math.prod(results.shape[:axis])
        self._inner = math.prod(results.shape[axis + 1 :])
        most = self._outer * max(whole.lengths) * self._inner
        self._parts = Parts(link, results, most, whole.wire)

        shape = request.result_shape(block.with_length(whole.lengths[link.rank]).lengths)
        mine = [array[: math.prod(shape)].view(shape) for array in self._parts.mine]
        if piece.tiles:
            piece.tiles.reduce_into(list(map(in_numpy, mine, results.types)))
            return
        start = 0
        for view in piece.views:
            length = common_lengths(view.layout, piece.request.operands)[block.axis]
            out = request.nested([array.narrow(axis, start, length) for array in mine])
            _VIEWS.reduce(view, piece.arguments, out, piece.operands)
            start += length

    def run(self, whole: Whole) -> Any:
        for array, rows in zip(self._results.arrays, self._parts.gather(), strict=True):
            self._join(rows, whole.lengths, array)
        return self._results.delivered()

    def _join(self, rows: Any, lengths: tuple[int, ...], array: Any) -> None:
        """One copy serves all neighbouring ranks whose pieces are equally long."""
        joined = array.view(self._outer, sum(lengths) * self._inner)
        rank = start = 0
        for length, run in itertools.groupby(lengths):
            ranks, width = len(list(run)), length * self._inner
            parts = rows[rank : rank + ranks, : self._outer * width].view(ranks, self._outer, width)
            target = joined.narrow(1, start, ranks * width).view(self._outer, ranks, width)
            target.copy_(parts.transpose(0, 1))
            rank, start = rank + ranks, start + ranks * width


class _Views(Torch):
    """Reduces a view of any library's array into tensors."""

    def view_of(self, name: str, array: Any) -> _native.View:
        return array if isinstance(array, _native.View) else super().view_of(name, array)


_VIEWS = _Views()
