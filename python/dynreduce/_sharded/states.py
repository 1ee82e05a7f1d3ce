"""The engine's three steps, on bare records: one for each output, in row-major order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .._layout import Layout, Place
from .._native import RecordPlan, View
from .._records import finishing_plan, reducing_plan
from .._request import Request
from .._torch import TORCH
from .link import empty_bytes
from .piece import Block, Piece
from .results import Results

# A list's states are merged whenever they would take more than this.
LIST_BYTES = 64 << 20


class Steps:
    """For the states of all outputs, of which this rank finishes `finished`."""

    def __init__(
        self, piece: Piece, block: Block, place: Place, results: Results, finished: int
    ) -> None:
        self._piece, self._outputs, self._finished = piece, results.count, finished
        self._device = results.device
        self._stream = TORCH.stream(block.layout_at(place))
        rows = Layout(*place, block.type, (max(finished, 1), 0))
        self._plan = finishing_plan(piece.task.request, rows, results.types)
        self._values = piece.values_for(rows)
        self.record_bytes = self._plan.record_bytes

    def reduce(self, records: Any, whole: Block | None = None, start: int = 0) -> None:
        """Only positions need the whole, and where the piece starts in it."""
        piece, size = self._piece, records.numel()
        if size == 0:
            return
        if piece.tiles:
            place = () if whole is None else (whole.lengths, whole.offsets_of(start))
            piece.tiles.write_records(records.numpy(), *place)
            return
        views, outputs, stream = piece.views, self._outputs, self._stream
        if len(views) == 1:
            self._reduce_view(next(iter(views)), records.data_ptr(), whole, start)
            return
        room = min(len(views), max(2, LIST_BYTES // size))
        parts = empty_bytes(room * size, self._device)
        first, held = parts.data_ptr(), 0
        for view in views:
            if held == room:
                self._plan.merge(first, held, outputs, first, stream)
                held = 1
            self._reduce_view(view, first + held * size, whole, start)
            held += 1
            start += view.layout.lengths[piece.task.shard_axis]
        self._plan.merge(first, held, outputs, records.data_ptr(), stream)

    def _reduce_view(self, view: View, records: int, whole: Block | None, start: int) -> None:
        piece = self._piece
        plan = _reducing_plan(piece.request, view.layout, whole, start)
        workspace = empty_bytes(plan.workspace_bytes, self._device)
        views = [view, *(operand.array for operand in piece.operands)]
        plan.reduce(views, records, workspace.data_ptr(), *self._values, self._stream)

    def finish(self, parts: Any, count: int, stride: int, arrays: Sequence[Any]) -> None:
        """Merges `count` parts that lie `stride` bytes apart, and writes their results."""
        if self._finished:
            addresses = [array.data_ptr() for array in arrays]
            self._plan.finish(
                parts.data_ptr(), count, stride, addresses, *self._values, self._stream
            )


def _reducing_plan(request: Request, layout: Layout, whole: Block | None, start: int) -> RecordPlan:
    if layout.items is not None:
        first_index = 0 if whole is None else start * math.prod(whole.lengths[1:])
        return reducing_plan(request._replace(axes=None), layout, (), (), first_index)
    if whole is None:
        return reducing_plan(request, layout, (), (), 0)
    return reducing_plan(request, layout, whole.lengths, whole.offsets_of(start), 0)
