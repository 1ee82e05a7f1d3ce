"""From the request of a transform to the engine's problem, and to the arrays that it writes."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from . import _native
from ._layout import Layout, Order, order_of, packed_strides
from ._operation import whole_parameters
from ._problem import check_out, common_lengths, problem_of, strides_that_matter, types_in_text
from ._request import Request
from ._transform import Transform
from ._types import FLOATS, LONG_NAMES

_QUANTIZED = ("i8", *(name for name in FLOATS if LONG_NAMES[name].startswith("float8")))


class NewArray(NamedTuple):
    shape: tuple[int, ...]
    type: str
    order: Order = ()


def transform_types(request: Request, layout: Layout) -> list[str]:
    """The result's, and each written statistic's. It also checks the operands and the axes."""
    problem = _problem(_with_type(request, layout, request.types[0]), layout)
    problem.output_lengths()
    return [problem.output_type(i) for i in range(1 + len(_of(request).written_statistics))]


def result_shapes(request: Request, lengths: Sequence[int]) -> list[tuple[int, ...]]:
    """The result's, and each written statistic's. The lengths may be symbols."""
    transform, reduced = _of(request), request.result_shape(lengths)
    first = tuple(lengths) if transform.maps_elements else reduced
    return [first, *[reduced] * len(transform.written_statistics)]


def transform_problem(
    request: Request,
    layout: Layout,
    outs: Sequence[Layout],
    default_type: Callable[[str], str],
    has_orders: bool,
) -> tuple[Request, _native.Problem, list[NewArray]]:
    """Also the request with its type settled, and the arrays to write after those of `outs`."""
    transform = _of(request)
    if outs:
        dtype = request.types_for([out.type for out in outs])[0]
    else:
        dtype = default_type(transform_types(request, layout)[0])
    request = _with_type(request, layout, dtype)
    types = transform_types(request, layout)
    for name, own in zip(transform.written_statistics, types[1:], strict=True):
        if default_type(own) != own:
            raise TypeError(
                f"the statistic {name} is {own}, which JAX has only with jax_enable_x64"
            )
    lengths = common_lengths(layout, request.operands)
    arrays = list(map(NewArray, result_shapes(request, lengths), types))
    for out, array in zip(outs, arrays, strict=False):
        check_out(out, layout, array.shape)

    if not transform.maps_elements:
        problem = _problem(request, layout)
        if outs:
            problem.output_strides = strides_that_matter(outs[0])
            arrays = [each._replace(order=_order_shared_with(outs[0])) for each in arrays[1:]]
        return request, problem, arrays
    if outs:
        problem = _problem(request, layout, outs[0].strides)
    else:
        order = order_of(layout.lengths, layout.strides, lengths) if has_orders else ()
        arrays[0] = arrays[0]._replace(order=order)
        problem = _problem(request, layout, packed_strides(lengths, order))
    if len(outs) > 1:
        strides = strides_that_matter(outs[1])
        problem.output_strides = [strides[axis] for axis in request.kept_axes(len(lengths))]
    return request, problem, arrays[len(outs) :]


def _of(request: Request) -> Transform:
    assert request.transform is not None
    return request.transform


def _with_type(request: Request, layout: Layout, dtype: str | None) -> Request:
    """An expression that gives floats sees floats, and so has no whole parameters."""
    code, *codes = request.codes
    if code is not None and (dtype or layout.type) in FLOATS:
        code = dataclasses.replace(code, integers=())
    return request._replace(types=(dtype, *request.types[1:]), codes=(code, *codes))


def _problem(request: Request, layout: Layout, strides: Sequence[int] = ()) -> _native.Problem:
    transform, dtype, code = _of(request), request.types[0], request.codes[0]
    # The engine's own message names i8, which in Python is ambiguous.
    if transform.gives_scale and dtype not in _QUANTIZED:
        choices = ", ".join(LONG_NAMES[name] for name in _QUANTIZED)
        raise ValueError(f"quantize cannot give {dtype}; choose one of {choices}")
    native = _native.Transform(transform.function, dtype)
    native.strides = strides
    native.ignore_index = transform.ignore_index
    if transform.function in ("rms_norm", "layer_norm"):
        native.eps = transform.eps
    if code is not None:
        wholes = whole_parameters(code, types_in_text(request, layout))
        native.expression, native.results = code.expression, transform.results
        native.parameters = [name for name in code.parameters if name not in wholes]
        native.whole_parameters = wholes
    reducing = request._replace(
        operations=request.operations[1:], types=request.types[1:], codes=request.codes[1:]
    )
    problem = problem_of(reducing, layout)
    problem.set_transform(native)
    return problem


def _order_shared_with(loss: Layout) -> Order:
    """The engine writes the loss and its statistic with the same strides."""
    order = order_of(loss.lengths, loss.strides, loss.lengths)
    packed = loss._replace(strides=packed_strides(loss.lengths, order))
    if strides_that_matter(packed) != strides_that_matter(loss):
        raise ValueError(
            f"out has shape {loss.lengths} and strides {loss.strides}, in elements; "
            "with statistics=True it must have no gaps and no negative strides"
        )
    return order
