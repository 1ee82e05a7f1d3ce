"""One rank's arguments, checked."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from .._array_like import array_of, is_array
from .._layout import Layout, Place
from .._library import REMEMBERED_PLANS, Library, name_of, stranger
from .._lists import MIXING_RULE, common_type, family_of, refuse_mixture, types_in
from .._masked import MaskedCall, has_masked
from .._masks import has_joined_mask, with_blank_mask
from .._native import View
from .._numpy import NUMPY, usable_arrays
from .._numpy_memory import regions_of as numpy_regions_of
from .._operands import Operand, Operands, labelled, operands_of
from .._operation import parameter_values, split_values
from .._overlap import labelled_outs, refuse_overlap
from .._problem import common_lengths, result_types, types_in_text
from .._request import Arguments, NamedArguments, Request, key_of, request_of_key
from .._tiles import Tiles
from .._torch import TORCH, has_derivative, refuse_gradient, tensors_of
from .._torch_memory import regions_of as torch_regions_of
from .._types import LONG_NAMES
from .lists import Batches, is_like_flat, layouts_in


class Block(NamedTuple):
    """A tensor, or the one that several would make if they were joined along `axis`."""

    type: str
    lengths: tuple[int, ...]
    axis: int

    @property
    def length(self) -> int:
        return self.lengths[self.axis]

    def with_length(self, length: int) -> Block:
        lengths = (*self.lengths[: self.axis], length, *self.lengths[self.axis + 1 :])
        return self._replace(lengths=lengths)

    def offsets_of(self, start: int) -> tuple[int, ...]:
        """Those of the piece that starts there along the axis."""
        return tuple([start if a == self.axis else 0 for a in range(len(self.lengths))])

    def layout_at(self, place: Place) -> Layout:
        return Layout(*place, self.type, self.lengths, (0,) * len(self.lengths))


class Task(NamedTuple):
    """What a call asks for, apart from its arrays and the values of parameters."""

    request: Request
    shard_axis: int
    is_list: bool
    # The number of passes that a call with numpy.ma arrays takes, and 0 for any other call.
    masked_passes: int

    @property
    def is_flat(self) -> bool:
        return self.is_list and self.request.axes is None

    def keeps(self, block: Block) -> bool:
        return block.axis in self.request.kept_axes(len(block.lengths))

    def family_of(self, block: Block) -> str:
        """Types may be mixed if this is the same for them."""
        return family_of(self.request, block.type) if self.is_list else LONG_NAMES[block.type]

    def pattern_of(self, block: Block) -> str:
        """The shape, with a star for each length in which pieces may differ."""
        free = {block.axis}
        if self.is_list and not self.request.has_positions and not self.keeps(block):
            rank = len(block.lengths)
            free = set(range(rank)) - set(self.request.kept_axes(rank))
        return f"({', '.join('*' if a in free else str(n) for a, n in enumerate(block.lengths))})"


def pieces_of(
    x: Any, arguments: Arguments, shard_axis: Any, out: Any, others: tuple[Any, ...]
) -> tuple[list[Piece], MaskedCall | None]:
    """One, or one for each pass of a call with masked arrays. `others` is for `operands_of`."""
    operands = operands_of(*others)
    if isinstance(x, (list, tuple)):
        if operands:
            raise TypeError(f"x is a list, and takes no {operands[0].label}; pass one tensor")
    elif _library_of(x) is NUMPY:
        x, operands = usable_arrays(x, operands)
        outs = [] if out is None else NUMPY.arrays_of(request_of_key(key_of(arguments)), out)
        if has_masked(x, operands, outs):
            masked = MaskedCall(x, arguments, outs, operands, over_ranks=True)
            return [Piece(*each, shard_axis, len(masked.passes)) for each in masked.passes], masked
    elif isinstance(x, torch.Tensor):
        for operand in operands:
            if not isinstance(operand.array, torch.Tensor):
                raise stranger(operand, torch.Tensor, x.shape)
    return [Piece(x, arguments, out, operands, shard_axis)], None


class Piece:
    def __init__(
        self,
        x: Any,
        arguments: Arguments,
        out: Any,
        operands: Operands,
        shard_axis: Any,
        masked_passes: int = 0,
    ) -> None:
        joined = operands if has_joined_mask(operands) else None
        if joined:
            operands = with_blank_mask(joined)
        is_list = isinstance(x, (list, tuple))
        arrays = x if is_list else (x,)
        request = request_of_key(key_of(arguments))
        self.arguments = arguments
        self.parameters = tuple(parameter_values(NamedArguments(*arguments).op))
        self.library = _library_of(arrays[0] if arrays else _first_of(out))
        # The check of `out` needs each tensor by itself.
        is_quick = is_list and self.library is TORCH and out is None
        whole = _plain_list(x, request) if is_quick else None
        inputs = [] if whole else _checked_inputs(self.library, x, operands, request)
        views = [whole] if whole else [self.library.view_of(*each) for each in inputs]
        self.views: list[View] | Batches = views[: len(arrays)]
        self.layouts = tuple([view.layout for view in self.views])
        if whole and request.axes is not None:
            self.layouts = layouts_in(whole.layout, tuple([tensor.shape for tensor in x]))
        self.operands = tuple([each.holding(views[i]) for i, each in enumerate(operands, 1)])
        described = [each.holding(each.array.layout) for each in self.operands]
        # For the piece itself. In the task the operands have no axes, so that they fit any block.
        self.request = request._replace(operands=tuple(described))
        self.outs = None if out is None else _arrays_of_out(self.library, request, out)
        # They are filled by a copy, so their strides do not matter.
        self.out_layouts = tuple(
            [self.library.layout_of_out(each)._replace(strides=()) for each in self.outs or ()]
        )
        if self.outs is not None:
            regions_of = numpy_regions_of if self.library is NUMPY else torch_regions_of
            refuse_overlap(regions_of(labelled_outs(self.outs)), regions_of(inputs))
            self.request = self.request._replace(types=request.types_for(self.out_types))
        # They take the place of the views where masks are too large to join at once.
        self.tiles = Tiles(NUMPY, x, arguments, joined, self.out_types) if joined else None
        alike = [_alike_on_all_ranks(each, masked_passes > 0) for each in described]
        self.task = Task(
            self.request._replace(operands=tuple(alike)),
            _integer(shard_axis),
            is_list,
            masked_passes,
        )
        # None for an empty list.
        self.block = block = _joined(self.task, self.request, self.layouts)
        if is_list and block is not None:
            if is_like_flat(request, len(block.lengths), block.axis):
                self.views = [whole or View.of_list(views)]
            else:
                checked = x if whole else [array for _, array in inputs]
                self.views = Batches(self.library, checked, self.layouts, block.axis)

    def values_for(self, layout: Layout) -> tuple[list[float], list[int]]:
        """The parameters, as a plan for that input takes them."""
        return split_values(
            self.request.codes, types_in_text(self.request, layout), self.parameters
        )

    @property
    def out_types(self) -> tuple[str, ...]:
        return tuple([layout.type for layout in self.out_layouts])

    @property
    def place(self) -> Place | None:
        layouts = self.layouts or self.out_layouts
        return layouts[0].place if layouts else None


def _plain_list(tensors: Sequence[Any], request: Request) -> View | None:
    """The usual list, as one view. Each tensor of any other is checked by itself."""
    refuses_gradients = torch.is_grad_enabled() and has_derivative(request.operations)
    if torch.autograd.forward_ad._current_level >= 0:
        return None
    return TORCH.view_of_plain_list(tensors, refuses_gradients)


def _checked_inputs(
    library: Library, x: Any, operands: Operands, request: Request
) -> list[tuple[str, Any]]:
    given = labelled(x, operands)
    if isinstance(x, (list, tuple)):
        given = [(f"x[{number}]", array) for number, array in enumerate(x)]
    return [(name, _checked_array(library, name, array, request)) for name, array in given]


def _alike_on_all_ranks(operand: Operand, is_masked: bool) -> Operand:
    """Whether a rank's mask is its `where` or its array's own has no bearing on the states."""
    role = "unless" if is_masked and operand.role == "where" else operand.role
    return Operand(role, operand.name, operand.array._replace(lengths=(), strides=()))


def block_of(task: Task, dtype: str, lengths: Sequence[int]) -> Block:
    if task.is_flat:
        return Block(dtype, (math.prod(lengths),), 0)
    rank = len(lengths)
    if not -rank <= task.shard_axis < rank:
        allowed = f"it must be from {-rank} to {rank - 1}" if rank else "pass [x] and no axis"
        raise ValueError(f"shard_axis is {task.shard_axis}, and x has {rank} axes; {allowed}")
    return Block(dtype, tuple(lengths), task.shard_axis % rank)


@functools.lru_cache(REMEMBERED_PLANS // 8)
def _joined(task: Task, request: Request, layouts: tuple[Layout, ...]) -> Block | None:
    if not layouts:
        return None
    refuse_mixture(request, types_in(layouts[0]))
    result_types(request, layouts[0])
    blocks = [
        block_of(task, layout.type, common_lengths(layout, request.operands)) for layout in layouts
    ]
    traits = [
        (f"on {layout.place_name}", task.family_of(block), f"of shape {task.pattern_of(block)}")
        for layout, block in zip(layouts, blocks, strict=True)
    ]
    rules = ("they must be on one device", MIXING_RULE, "they may differ only at the stars")
    for number, its_traits in enumerate(traits):
        for first, other, rule in zip(traits[0], its_traits, rules, strict=True):
            if other != first:
                raise ValueError(f"x[0] is {first}, and x[{number}] is {other}; {rule}")
    joined = blocks[0].with_length(sum(block.length for block in blocks))
    return joined._replace(type=common_type({block.type for block in blocks}))


def _first_of(out: Any) -> Any:
    return _first_of(out[0]) if isinstance(out, (tuple, list)) and out else out


def _library_of(array: Any) -> Library:
    if isinstance(array, (np.ndarray, np.generic, int, float)):
        return NUMPY
    # The arrays of CuPy and JAX have __array__ too, but it would copy them from their GPU.
    return NUMPY if is_array(array) and not hasattr(array, "__dlpack__") else TORCH


def _checked_array(library: Library, name: str, array: Any, request: Request) -> Any:
    if library is TORCH and isinstance(array, torch.Tensor):
        _refuse_wrapper(name, array)
        if has_derivative(request.operations):
            refuse_gradient(name, array, "for a reduction over ranks")
        if array.is_neg() and not array._is_zerotensor():
            # First, since negating a tensor without memory would crash.
            library.view_of(name, array)
        return array.clone() if array._is_zerotensor() else array.resolve_neg()
    if library is NUMPY and _library_of(array) is NUMPY:
        array = array if type(array) is np.ndarray else array_of(name, array, keeps_mask=True)
        if isinstance(array, np.ma.MaskedArray):
            raise TypeError(
                f"{name} is a masked array in a list, where its mask would be ignored; "
                "pass one array as x, such as np.ma.concatenate of the list"
            )
        return array
    if not name.startswith("x"):
        raise TypeError(f"{name} is no array of NumPy, as x is; pass np.from_dlpack of it")
    raise TypeError(
        f"{name} is a {name_of(type(array))}; x must be a tensor of PyTorch, an array of NumPy, "
        "or a list of one of these kinds"
    )


def _arrays_of_out(library: Library, request: Request, out: Any) -> list[Any]:
    if library is NUMPY:
        return library.arrays_of(request, out)
    tensors = tensors_of(request, out)
    for tensor in tensors:
        _refuse_wrapper("out", tensor)
    return tensors


def _refuse_wrapper(name: str, tensor: Any) -> None:
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        raise TypeError(
            f"{name} belongs to a transform of torch.func, and a reduction over ranks has no "
            "gradient or batching rule; make the call outside the transform"
        )
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(
            f"{name} is a {type(tensor).__name__}, which may have no memory of its own; "
            "pass the tensor within it, such as a DTensor's to_local()"
        )


def _integer(shard_axis: Any) -> int:
    if isinstance(shard_axis, bool) or not hasattr(shard_axis, "__index__"):
        raise TypeError(f"shard_axis is {shard_axis!r}; it must be an integer")
    return operator.index(shard_axis)
