"""From a request and the arrays' layouts to the engine's problem."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from . import _native
from ._layout import Layout, Order, order_of, packed_strides
from ._lists import types_in
from ._operands import Operand, Operands, array_for, gathered_shape, refuse_other_device
from ._operation import whole_parameters
from ._request import Request
from ._segments import add_segments, count_of_segments
from ._types import FLOATS


def types_in_text(request: Request, layout: Layout) -> list[str]:
    """Those of the arrays that a user's text may name."""
    return [layout.type, *(each.array.type for each in request.operands if each.role == "input")]


def problem_of(
    request: Request, layout: Layout, types: Sequence[str | None] | None = None
) -> _native.Problem:
    """`types` has one item for each array of the result, and replaces those of the request."""
    remaining = iter(types or ())
    operations = []
    for name, asked, code in zip(request.operations, request.types, request.codes, strict=True):
        output_type = next(remaining, asked)
        index_type = next(remaining, "i64") if request.has_indices(name) else None
        # As in NumPy, a float type that the caller names is also the least that accumulates.
        accumulator = asked if asked in FLOATS else None
        operation = _native.Operation(
            name, output_type, accumulator, index_type, request.correction
        )
        if code is not None:
            wholes = whole_parameters(code, types_in_text(request, layout))
            reals = [name for name in code.parameters if name not in wholes]
            operation.set_code(
                code.expression, code.definition, reals, wholes, code.value_type, code.state_bytes
            )
        operations.append(operation)
    problem = _native.Problem(
        layout.type,
        layout.lengths,
        layout.strides,
        request.axes,
        operations,
        omit_nan=request.nan == "omit",
        last_tie=request.ties == "last",
        reproducible=request.reproducible,
    )
    for operand in request.operands:
        own = operand.array
        refuse_other_device(
            (layout.lengths, layout.place_name), operand.label, (own.lengths, own.place_name)
        )
        if not operand.is_positions:
            problem.add_operand(
                operand.role_in_engine, operand.name, own.type, own.lengths, own.strides
            )
    if layout.items is not None:
        problem.set_list(layout.items, request.ragged.each, request.ragged.empty)
        return problem
    add_segments(problem, request)
    if request.ragged.each:
        raise TypeError("each is True, and x is no list; pass a list of arrays, or name an axis")
    return problem


def _sum_of(layout: Layout, operands: Operands) -> _native.Problem:
    """For a question about the arrays alone."""
    total = _native.Operation("sum", None, None, None, 0)
    problem = _native.Problem(layout.type, layout.lengths, (), None, [total], False, False, False)
    for operand in operands:
        own = operand.array
        if not operand.is_target:
            problem.add_operand(operand.role_in_engine, operand.name, own.type, own.lengths, ())
    return problem


def common_lengths(
    layout: Layout, operands: Operands, axes: Sequence[int] | None = None
) -> tuple[int, ...]:
    """The shape to which x, once gathered, and the operands broadcast. Those hold their layouts."""
    take = array_for("take", operands)
    others = tuple([each for each in operands if not each.is_positions])
    if take is not None:
        ranks = [len(each.array.lengths) for each in others]
        lengths = gathered_shape(layout.lengths, ranks, axes, math.prod(take.lengths))
        layout = layout._replace(lengths=lengths)
    return tuple(_sum_of(layout, others).common_lengths()) if others else layout.lengths


def result_shape(request: Request, layout: Layout) -> tuple[int, ...]:
    lengths = common_lengths(layout, request.operands, request.axes)
    return request.result_shape(lengths, _segments_in(request, layout))


def follow_input_order(problem: _native.Problem, request: Request, layout: Layout) -> Order:
    """Lays a plain reduction's result out like the input, and returns the order of its axes."""
    if request.operands or not layout.strides:
        return ()
    kept = request.kept_axes(len(layout.lengths))
    lengths = [layout.lengths[axis] for axis in kept]
    order = order_of(lengths, [layout.strides[axis] for axis in kept], lengths)
    if not order:
        return ()
    problem.output_strides = problem.index_strides = list(packed_strides(lengths, order))
    if not request.keepdims:
        return order
    by_stride = iter(order)
    return tuple([kept[next(by_stride)] if a in kept else a for a in range(len(layout.lengths))])


def _segments_in(request: Request, layout: Layout) -> int | None:
    """The length that the reduced axis keeps in the result, if it keeps one."""
    if request.ragged.each:
        return len(types_in(layout))
    offsets = array_for("offsets", request.operands)
    return None if offsets is None else count_of_segments(offsets.lengths)


@functools.cache
def type_of_dot(x: str, y: str) -> str:
    factor = Operand("factor", "", Layout("cpu", 0, y, ()))
    return _sum_of(Layout("cpu", 0, x, ()), (factor,)).output_type(0)


def result_types(request: Request, layout: Layout) -> list[str]:
    """One for each array of the result. It also checks the operations and the axes."""
    problem = problem_of(request, layout)
    problem.output_lengths()
    problem.output_type(0)
    types = []
    for number, name in enumerate(request.operations):
        types.append(problem.output_type(number))
        if request.has_indices(name):
            types.append("i64")
    return types


def problem_into(request: Request, layout: Layout, outs: Sequence[Layout]) -> _native.Problem:
    """The problem that writes to the caller's arrays."""
    result_types(request, layout)
    shape = result_shape(request, layout)
    for out in outs:
        check_out(out, layout, shape)
    types = [out.type for out in outs]
    typed = request._replace(types=request.types_for(types))
    problem = problem_of(typed, layout, types)
    values, indices = request.split(outs)
    has_idle_axes = request.keepdims and _segments_in(request, layout) is None
    kept = request.kept_axes(len(shape)) if has_idle_axes else range(len(shape))
    problem.output_strides = _shared_strides(values, kept)
    if indices:
        problem.index_strides = _shared_strides(indices, kept)
    return problem


def check_out(out: Layout, x: Layout, shape: tuple[int, ...]) -> None:
    if out.place != x.place:
        raise ValueError(f"out is on {out.place_name}; x is on {x.place_name}")
    if out.lengths != shape:
        raise ValueError(f"out has shape {out.lengths}; the result has shape {shape}")


def _shared_strides(outs: Sequence[Layout], axes: Sequence[int]) -> list[int]:
    first, *others = (strides_that_matter(out) for out in outs)
    for other in others:
        if other != first:
            raise ValueError(
                f"the arrays of out have strides {first} and {other}, in elements; "
                "the operations of one call need the same"
            )
    return [first[axis] for axis in axes]


def strides_that_matter(layout: Layout) -> list[int]:
    lengths = layout.lengths
    pairs = zip(lengths, layout.strides or packed_strides(lengths), strict=True)
    return [stride if length > 1 and 0 not in lengths else 0 for length, stride in pairs]
