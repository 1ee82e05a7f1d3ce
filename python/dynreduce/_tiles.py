"""A reduction of NumPy's arrays whose masks are too large to join at once.

It cuts the common shape into tiles, joins the masks for one tile at a time, and merges the partial
states of the tiles that share their outputs. Over axis 1 of (4, 6), with tiles of (2, 3):

    a a a b b b    the states of a and b are merged, and give outputs 0 and 1
    a a a b b b
    c c c d d d    then those of c and d give outputs 2 and 3
    c c c d d d
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from . import _masks, _native
from ._layout import Layout
from ._library import Library, nested_scalars
from ._numpy_memory import copy_elements
from ._operands import Operand, Operands
from ._operation import parameter_values, split_values
from ._problem import common_lengths, result_types, types_in_text
from ._records import finished_types, finishing_plan, reducing_plan
from ._request import Arguments, NamedArguments, key_of, request_of_key
from ._types import numpy_type

# The most that the states of one tile may take.
STATES_BYTES = 1 << 19

# A slice for each axis.
_Index = tuple[slice, ...]


def reduce_in_tiles(
    numpy: Library, x: Any, arguments: Arguments, out: Any, operands: Operands
) -> Any:
    """What `Library.reduce` gives. The caller has checked that `out` overlaps nothing."""
    outs = [] if out is None else numpy.arrays_of(request_of_key(key_of(arguments)), out)
    # They are filled by a copy, so their strides do not matter.
    layouts = tuple([numpy.layout_of_out(each)._replace(strides=()) for each in outs])
    tiles = Tiles(numpy, x, arguments, operands, [layout.type for layout in layouts])
    request, shape = tiles.request, tiles.request.result_shape(tiles.shape)
    types = finished_types(request, tiles.layout, layouts)
    arrays = outs or [np.empty(shape, numpy_type(dtype)) for dtype in types]
    tiles.reduce_into(arrays)
    return request.nested(arrays) if outs or shape else nested_scalars(request, arrays)


class Tiles:
    def __init__(
        self,
        numpy: Library,
        x: Any,
        arguments: Arguments,
        operands: Operands,
        out_types: Sequence[str],
    ) -> None:
        """The last operand holds a JoinedMask. `out_types` is empty for a call without `out`."""
        self._numpy, self._operands = numpy, operands
        self._mask = operands[-1].array
        given = [Operand("x", "", x), *_masks.with_blank_mask(operands)]
        self.layout, *layouts = [_layout_of(numpy, each) for each in given]
        described = tuple(map(Operand.holding, operands, layouts))
        self.request = request_of_key(key_of(arguments))._replace(operands=described)
        if out_types:
            self.request = self.request._replace(types=self.request.types_for(out_types))
        self._types = tuple(out_types or result_types(self.request, self.layout))
        self._values = split_values(
            self.request.codes,
            types_in_text(self.request, self.layout),
            parameter_values(NamedArguments(*arguments).op),
        )
        self.shape = common_lengths(self.layout, described)
        self._kept = self.request.kept_axes(len(self.shape))
        self._arrays = [np.broadcast_to(each.array, self.shape) for each in given[:-1]]

    def reduce_into(self, arrays: Sequence[Any]) -> None:
        lengths = [self.shape[axis] for axis in self._kept]
        for outputs, records in self._states(self.shape, (0,) * len(self.shape)):
            shape = records.shape[:-1]
            results = [np.empty(shape, numpy_type(dtype)) for dtype in self._types]
            addresses = [result.ctypes.data for result in results]
            plan = self._finishing_plan(math.prod(shape))
            plan.finish(records.ctypes.data, 1, 0, addresses, *self._values, 0)
            for array, result in zip(arrays, results, strict=True):
                # This only drops the axes that keepdims has left, and so never copies.
                copy_elements(array.reshape(lengths)[(*outputs, ...)], result)

    def write_records(
        self, target: Any, whole: Sequence[int] = (), offsets: Sequence[int] = ()
    ) -> None:
        """Fills an array of bytes. Only positions need the whole, and our offsets in it."""
        table = target.reshape(*[self.shape[axis] for axis in self._kept], -1)
        for outputs, records in self._states(whole, offsets):
            table[outputs] = records

    def _states(self, whole: Sequence[int], offsets: Sequence[int]) -> Iterator[tuple[_Index, Any]]:
        """Each group of outputs, with their records along a last axis of bytes."""
        merging = self._finishing_plan(1)
        size = merging.record_bytes
        tile = self._tile_lengths(max(STATES_BYTES // size, 1))
        cuts = [
            [slice(start, min(start + step, length)) for start in range(0, length, step)]
            for length, step in zip(self.shape, tile, strict=True)
        ]
        for outputs in itertools.product(*[cuts[axis] for axis in self._kept]):
            own = dict(zip(self._kept, outputs, strict=True))
            tiles = itertools.product(*[[own[a]] if a in own else c for a, c in enumerate(cuts)])
            lengths = [cut.stop - cut.start for cut in outputs]
            # The states so far, and behind them those of the next tile.
            total, following = pair = np.empty((2, *lengths, size), np.uint8)
            self._reduce_tile(next(tiles), total, whole, offsets)
            for index in tiles:
                self._reduce_tile(index, following, whole, offsets)
                merging.merge(pair.ctypes.data, 2, math.prod(lengths), total.ctypes.data, 0)
            yield outputs, total

    def _tile_lengths(self, outputs: int) -> list[int]:
        """The axes that lie innermost in the largest array stay whole, as far as there is room."""
        masks = [np.broadcast_to(mask, self.shape) for mask in self._mask.arrays]
        strides = max(self._arrays + masks, key=_bytes_spanned).strides
        tile = [1] * len(self.shape)
        elements = _masks.JOINED_ELEMENTS
        for axis in sorted(range(len(tile)), key=lambda a: abs(strides[a]) or math.inf):
            tile[axis] = min(self.shape[axis], elements)
            if axis in self._kept:
                tile[axis] = min(tile[axis], outputs)
                outputs //= tile[axis]
            elements //= tile[axis]
        return tile

    def _reduce_tile(
        self, index: _Index, records: Any, whole: Sequence[int], offsets: Sequence[int]
    ) -> None:
        arrays = [*[array[index] for array in self._arrays], self._mask.part(self.shape, index)]
        views = [self._numpy.view_of("x", array) for array in arrays]
        layout, *layouts = [view.layout for view in views]
        request = self.request._replace(
            operands=tuple(map(Operand.holding, self._operands, layouts))
        )
        lengths, starts = [], []
        if request.has_positions:
            # Along the kept axes the tile is its own whole, so that it has only its own records.
            for axis, cut in enumerate(index):
                is_kept = axis in self._kept
                lengths.append(layout.lengths[axis] if is_kept else whole[axis])
                starts.append(0 if is_kept else offsets[axis] + cut.start)
        plan = reducing_plan(request, layout, tuple(lengths), tuple(starts), 0)
        workspace = np.empty(plan.workspace_bytes, np.uint8)
        plan.reduce(views, records.ctypes.data, workspace.ctypes.data, *self._values, 0)

    def _finishing_plan(self, outputs: int) -> _native.RecordPlan:
        shapeless = [
            each.holding(each.array._replace(lengths=())) for each in self.request.operands
        ]
        rows = self.layout._replace(lengths=(outputs, 0))
        return finishing_plan(self.request._replace(operands=tuple(shapeless)), rows, self._types)


def _bytes_spanned(array: Any) -> int:
    low, high = np.lib.array_utils.byte_bounds(array)
    return high - low


def _layout_of(numpy: Library, operand: Operand) -> Layout:
    """Without strides. A view of all the elements could cost a copy of them."""
    none = np.empty(0, operand.array.dtype)
    layout = numpy.view_of(operand.label, none).layout
    return layout._replace(lengths=operand.array.shape, strides=())
