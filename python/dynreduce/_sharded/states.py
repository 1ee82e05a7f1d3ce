"""The engine's three steps, on bare records: one for each output, in row-major order."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from .. import _native
from .._layout import Layout, Place
from .._library import REMEMBERED_PLANS
from .._problem import common_lengths
from .._records import finishing_plan, reducing_plan
from .._torch import TORCH
from .link import empty_bytes
from .piece import Block, Piece, Task, block_of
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
        plans, workspace_bytes = _reducing_plans(
            piece.task._replace(request=piece.request), piece.layouts, whole, start
        )
        workspace = empty_bytes(workspace_bytes, self._device)
        others = (workspace.data_ptr(), *self._values, self._stream)
        if len(plans) == 1:
            views = [piece.views[0], *(operand.array for operand in piece.operands)]
            plans[0].reduce(views, records.data_ptr(), *others)
            return
        room = min(len(plans), max(2, LIST_BYTES // size))
        parts = empty_bytes(room * size, self._device)
        first, held = parts.data_ptr(), 0
        for plan, view in zip(plans, piece.views, strict=True):
            if held == room:
                self._plan.merge(first, held, self._outputs, first, self._stream)
                held = 1
            plan.reduce([view], first + held * size, *others)
            held += 1
        self._plan.merge(first, held, self._outputs, records.data_ptr(), self._stream)

    def finish(self, parts: Any, count: int, stride: int, arrays: Sequence[Any]) -> None:
        """Merges `count` parts that lie `stride` bytes apart, and writes their results."""
        if self._finished:
            addresses = [array.data_ptr() for array in arrays]
            self._plan.finish(
                parts.data_ptr(), count, stride, addresses, *self._values, self._stream
            )


@functools.lru_cache(REMEMBERED_PLANS // 8)
def _reducing_plans(
    task: Task, layouts: tuple[Layout, ...], whole: Block | None, start: int
) -> tuple[list[_native.RecordPlan], int]:
    """One for each view, and the workspace that serves them all. A flat list is one view."""
    plans = []
    for layout in layouts:
        if whole is None:
            plans.append(reducing_plan(task.request, layout, (), (), 0))
        elif task.is_flat:
            plans.append(reducing_plan(task.request, layout, (), (), start))
        else:
            offsets = whole.offsets_of(start)
            plans.append(reducing_plan(task.request, layout, whole.lengths, offsets, 0))
        start += block_of(task, layout.type, common_lengths(layout, task.request.operands)).length
    return plans, max((plan.workspace_bytes for plan in plans), default=0)
