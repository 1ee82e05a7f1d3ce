"""The arrays of a result, and the collective that assembles them from the ranks' parts."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .._layout import Place
from .._library import nested_scalars
from .._numpy import NUMPY
from .._numpy_memory import copy_elements
from .._records import finished_types
from .._torch import torch_device, torch_type
from .._types import numpy_type
from .link import STATUS_BYTES, Link, empty_bytes
from .piece import Block, Piece


def twin_on(device: Any, buffer: Any) -> Any:
    """The buffer, if it is on that device, and otherwise room for a copy."""
    return buffer if buffer.device == device else empty_bytes(buffer.numel(), device)


def copy_to_twin(twin: Any, buffer: Any) -> None:
    if twin is not buffer:
        twin.copy_(buffer)


def checked_types(piece: Piece, block: Block, place: Place) -> tuple[str, ...]:
    """One for each array of the result. It refuses what `dynreduce.reduce` would for that block."""
    return finished_types(piece.task.request, block.layout_at(place), piece.out_layouts)


class Results:
    """Packed arrays, with room for a multiple of `ranks` outputs."""

    def __init__(self, piece: Piece, block: Block, place: Place, ranks: int = 1) -> None:
        self._piece = piece
        self.types = checked_types(piece, block, place)
        self.shape = piece.task.request.result_shape(block.lengths)
        self.count = math.prod(self.shape)
        self.share = -(-self.count // ranks)
        self.device = torch_device(*place)
        self._is_padded = self.share * ranks != self.count
        room = (self.share * ranks,) if self._is_padded else self.shape
        self.arrays = [
            torch.empty(room, dtype=torch_type(t), device=self.device) for t in self.types
        ]
        if piece.library is NUMPY:
            # A missing ml_dtypes must fail while the other ranks can still be told.
            for dtype in self.types:
                numpy_type(dtype)

    def delivered(self) -> Any:
        arrays = self.arrays
        if self._is_padded:
            arrays = [array[: self.count].view(self.shape) for array in arrays]
        if self._piece.library is NUMPY:
            arrays = list(map(in_numpy, arrays, self.types))
        if self._piece.outs is not None:
            for out, array in zip(self._piece.outs, arrays, strict=True):
                _copy_out(out, array)
        elif self._piece.library.has_scalars and not self.shape:
            return nested_scalars(self._piece.task.request, arrays)
        return self._piece.task.request.nested(self._piece.outs or arrays)


class Parts:
    """Room for `count` outputs of each array, here and from every rank."""

    def __init__(self, link: Link, results: Results, count: int, wire: Any) -> None:
        self._link, self._count = link, count
        self._dtypes = [array.dtype for array in results.arrays]
        sizes = [-(-count * dtype.itemsize // 16) * 16 for dtype in self._dtypes]
        *self._starts, size = itertools.accumulate(sizes, initial=STATUS_BYTES)
        # Zeroed, so that the gaps tell other ranks nothing of this one's memory.
        self._mine = torch.zeros(size, dtype=torch.uint8, device=results.device)
        self._sent = twin_on(wire, self._mine)
        self._received = empty_bytes(link.size * size, wire)
        self._everyones = twin_on(results.device, self._received)
        self.mine = self._arrays_in(self._mine)

    def gather(self) -> Sequence[Any]:
        """Each array, with a row for each rank."""
        self._link.attempt(copy_to_twin, self._sent, self._mine)
        self._link.gather(self._sent, self._received)
        copy_to_twin(self._everyones, self._received)
        return self._arrays_in(self._everyones.view(self._link.size, -1))

    def _arrays_in(self, buffer: Any) -> list[Any]:
        return [
            buffer.view(dtype).narrow(-1, start // dtype.itemsize, self._count)
            for start, dtype in zip(self._starts, self._dtypes, strict=True)
        ]


def in_numpy(tensor: Any, dtype: str) -> Any:
    """By way of integers, since PyTorch gives NumPy no bfloat16."""
    return tensor.view(getattr(torch, f"int{8 * tensor.itemsize}")).numpy().view(numpy_type(dtype))


def _copy_out(out: Any, array: Any) -> None:
    if isinstance(out, np.ndarray):
        copy_elements(out, array)
        return
    # Outside this mode PyTorch refuses to write to a tensor that was made in it.
    with torch.inference_mode():
        out.copy_(array)
