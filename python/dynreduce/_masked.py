"""numpy.ma: its masks leave elements out, and a result is masked where they left none."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._array_like import refuse_subclass
from ._layout import Layout
from ._masks import blank_mask, has_joined_mask, one_mask, with_whole_mask
from ._numpy_memory import regions_of
from ._operands import Operand, Operands, array_for
from ._overlap import labelled_outs, refuse_overlap
from ._problem import common_lengths
from ._request import Arguments, NamedArguments, key_of, request_of_key
from ._types import spelt_out


class Pass(NamedTuple):
    """A call on plain arrays. Its last operand may hold a JoinedMask."""

    x: Any
    arguments: Arguments
    out: Any
    operands: Operands


def has_masked(x: Any, operands: Operands, outs: Sequence[Any]) -> bool:
    arrays = (x, *[each.array for each in operands], *outs)
    return any(isinstance(array, np.ma.MaskedArray) for array in arrays)


class MaskedCall:
    """The caller makes each of `passes`, and hands what they give to `result`.

    The result's mask needs a count of the elements that are left. The first pass brings that along
    if it can, and otherwise a second one reads the mask alone. With `over_ranks`, the passes do
    not depend on what ranks may differ in: the strides of `out`, and whether an array has a mask.
    """

    def __init__(
        self,
        x: Any,
        arguments: Arguments,
        outs: list[Any],
        operands: Operands,
        over_ranks: bool = False,
    ) -> None:
        self._request = request = request_of_key(key_of(arguments))
        self._outs = outs
        positions = tuple([each for each in operands if each.is_positions])
        shape = checked_shape(x, operands, outs, axes=request.axes)
        operands = tuple([each for each in operands if not each.is_positions])
        hiding = _gathered_mask(x, array_for("take", positions), request.axes, len(shape))
        mask = _mask_of(hiding, operands, shape)
        # An empty segment is masked, even if no element is.
        if mask is None and (over_ranks or positions):
            mask = blank_mask(())
        if mask and positions and has_joined_mask((mask,)):
            # Tiles would cut through the segments.
            (mask,) = with_whole_mask((mask,))
        bare = [each.holding(np.asarray(each.array)) for each in operands if each.role != "where"]
        is_weighted = any(each.role in ("weights", "factor") for each in bare)
        # The count at or below which var and std have no result.
        self._too_few = 0 if is_weighted else max(request.correction, 0)
        into = request.nested([np.asarray(out) for out in outs]) if outs else None
        first = Pass(np.asarray(x), arguments, into, (*bare, *([mask] if mask else []), *positions))

        self._counts = mask is not None
        if mask is None:
            self.passes = [first]
        elif (
            # `count` takes no weights, and would leave out the NaNs too.
            not is_weighted
            and request.nan != "omit"
            and request.ragged.empty is None
            and 0 < len(request.operations) < _native.max_operations
            and not request.has_indices("count")
            # The operations of one call need the same strides.
            and (over_ranks or all(out.flags.c_contiguous for out in outs))
        ):
            self.passes = [self._with_count(first)]
        else:
            offsets = [each for each in positions if each.role == "offsets"]
            self.passes = [first, self._count_alone(arguments, (mask, *offsets), shape)]

    def result(self, results: Sequence[Any]) -> Any:
        request, outs = self._request, self._outs
        values, counts = results[0], None
        if len(results) == 2:
            counts = results[1]
        elif self._counts:
            values, counts = values[:-1] if request.several else values[0], values[-1]
        arrays = outs or [np.ma.MaskedArray(each) for each in request.flattened(values)]
        names = [name for name in request.operations for _ in range(1 + request.has_indices(name))]
        for array, name in zip(arrays, names, strict=True):
            if not isinstance(array, np.ma.MaskedArray):
                continue
            if counts is not None and name != "count":
                array.mask = counts <= (int(self._too_few) if name in ("var", "std") else 0)
                # A segment with no element left has the value `empty`, if that is given.
                if request.ragged.empty is not None:
                    array.mask &= counts > 0
            elif outs:
                array.mask = False
        return request.nested(outs or [array if array.ndim else array[()] for array in arrays])

    @property
    def _count_type(self) -> str:
        """A count saturates, so a byte usually tells whether it is too small."""
        return "uint8" if self._too_few < 255 else "int64"

    def _with_count(self, call: Pass) -> Pass:
        several, given = self._request.several, NamedArguments(*call.arguments)
        arguments = given._replace(
            op=(*(given.op if several else [given.op]), "count"),
            dtype=(*map(spelt_out, self._request.types), self._count_type),
        )
        out = call.out
        if self._outs:
            out = (*(out if several else [out]), np.empty(self._outs[0].shape, self._count_type))
        return call._replace(arguments=arguments, out=out)

    def _count_alone(
        self, arguments: Arguments, operands: Operands, shape: tuple[int, ...]
    ) -> Pass:
        counting = NamedArguments(*arguments)._replace(
            op="count", dtype=self._count_type, nan="propagate", indices=False
        )
        if self._request.ragged.empty is not None:
            counting = counting._replace(ragged=tuple(self._request.ragged._replace(empty=None)))
        # The count never looks at x, which only gives the shape.
        return Pass(np.broadcast_to(False, shape), counting, None, operands)


def checked_shape(
    x: Any,
    operands: Operands,
    outs: list[Any],
    in_place: bool = False,
    axes: Sequence[int] | None = None,
) -> tuple[int, ...]:
    """The common one. It checks what the passes cannot, since they do not get the arrays' masks."""
    inputs = [("x", x), *[(each.label, each.array) for each in operands]]
    if not all(isinstance(array, np.ndarray) for _, array in inputs):
        raise TypeError(
            "an array of another library is beside a masked one; pass np.from_dlpack of it"
        )
    for out in outs:
        refuse_subclass("out", out, keeps_mask=True)
    if outs:
        written = labelled_outs(outs)
        refuse_overlap(
            regions_of(written + _masks_of(written)),
            regions_of(inputs + _masks_of(inputs)),
            in_place,
        )
    x_layout, *layouts = [Layout("cpu", 0, "bool", array.shape) for _, array in inputs]
    return common_lengths(x_layout, tuple(map(Operand.holding, operands, layouts)), axes)


def _masks_of(arrays: Sequence[tuple[str, Any]]) -> list[tuple[str, Any]]:
    masks = [(f"the mask of {label}", np.ma.getmask(array)) for label, array in arrays]
    return [(label, mask) for label, mask in masks if mask is not np.ma.nomask]


def _gathered_mask(x: Any, take: Any, axes: Sequence[int] | None, rank: int) -> Any:
    """That of x, in the shape that the engine's mask must have. The engine checks the rest."""
    mask, axis = np.ma.getmask(x), axes[0] if axes else 0
    if take is None or mask is np.ma.nomask:
        return mask
    mask = mask[(None,) * (rank - mask.ndim)]
    if not -rank <= axis < rank or mask.shape[axis] == 0 or take.dtype.kind not in "iu":
        return np.ma.nomask
    return mask.take(take.ravel().astype(np.intp), axis, mode="clip")


def _mask_of(of_x: Any, operands: Operands, shape: tuple[int, ...]) -> Operand | None:
    where = next((np.asarray(each.array) for each in operands if each.role == "where"), None)
    if where is not None and where.dtype != bool:
        # For the engine to refuse.
        return Operand("where", "", where)
    masks = (of_x, *[np.ma.getmask(each.array) for each in operands])
    distinct = {id(mask): np.asarray(mask) for mask in masks if mask is not np.ma.nomask}
    return one_mask(list(distinct.values()), where, shape)
