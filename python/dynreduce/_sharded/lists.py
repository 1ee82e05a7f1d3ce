"""A list with an axis, as few views, since each view costs launches of its own.

The engine reduces a list to one result. Where the call keeps an axis, neighbours that are too small
to be worth a launch are joined by a copy instead, a batch at a time.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from .._layout import Layout
from .._library import REMEMBERED_PLANS, Library
from .._lists import types_in
from .._native import View
from .._request import Request
from .._torch import TORCH, torch_type

# A copy of so many bytes takes about as long as a tensor's own launches.
SMALL_ON_CPU, SMALL_ON_GPU = 16 << 10, 1 << 20
# A batch has at most the bytes of so many tensors of that size.
BATCH = 32


@functools.lru_cache(REMEMBERED_PLANS // 8)
def layouts_in(listed: Layout, shapes: tuple[Sequence[int], ...]) -> tuple[Layout, ...]:
    """One for each tensor of a list's view, without its strides."""
    pairs = zip(types_in(listed), shapes, strict=True)
    return tuple([Layout(*listed.place, dtype, tuple(shape)) for dtype, shape in pairs])


def is_like_flat(request: Request, rank: int, shard_axis: int) -> bool:
    """Whether the result, and any index, is that of the tensors flattened and joined."""
    if request.axes is None:
        return True
    is_row_major = shard_axis == 0 and [axis % rank for axis in request.axes] == [*range(rank)]
    return not request.kept_axes(rank) and (is_row_major or not request.has_positions)


class Batches:
    """The views that make the list if they are joined along `axis`. Each is made when it is due."""

    def __init__(
        self, library: Library, arrays: Sequence[Any], layouts: tuple[Layout, ...], axis: int
    ) -> None:
        self._library, self._arrays, self._axis = library, arrays, axis
        self._slices = _slices(layouts, axis)

    def __len__(self) -> int:
        return len(self._slices)

    def __iter__(self) -> Iterator[View]:
        for each in self._slices:
            yield self._library.view_of("x", self._joined(self._arrays[each]))

    def _joined(self, arrays: Sequence[Any]) -> Any:
        if len(arrays) == 1:
            return arrays[0]
        if self._library is not TORCH:
            return np.concatenate(arrays, self._axis)
        # Under autocast, cat refuses the narrow floats that are not autocast's own.
        with torch.no_grad(), torch._C._DisableAutocast():
            return torch.cat(arrays, self._axis)


@functools.lru_cache(REMEMBERED_PLANS // 8)
def _slices(layouts: tuple[Layout, ...], axis: int) -> list[slice]:
    small = SMALL_ON_CPU if layouts[0].backend == "cpu" else SMALL_ON_GPU
    slices: list[slice] = []
    open_kind, held = None, 0
    for number, layout in enumerate(layouts):
        size = math.prod(layout.lengths) * torch_type(layout.type).itemsize
        kind = (layout.type, layout.lengths[:axis], layout.lengths[axis + 1 :])
        if kind == open_kind and size <= small and held + size <= BATCH * small:
            slices[-1], held = slice(slices[-1].start, number + 1), held + size
        else:
            slices.append(slice(number, number + 1))
            open_kind, held = kind if size <= small else None, size
    return slices
