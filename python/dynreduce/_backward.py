"""The backward functions of the softmaxes and the norms, for PyTorch's plain tensors.

They lie below autograd, and so take no notice of which tensors require a gradient. Each call is one
plan of the engine, and a repeated one finds it without running any further Python.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _native
from ._engines import engine_on
from ._layout import Layout, order_of, packed_strides
from ._library import REMEMBERED_PLANS, Call
from ._operands import PlainOperands, refuse_other_device
from ._problem import check_out
from ._torch import TORCH, ExchangingTorch, repeat
from ._types import type_named

Shape = tuple[int, ...]


class Arguments(NamedTuple):
    """A call passes these as a plain tuple, which is quicker to make and to compare."""

    function: str
    axes: Shape | None
    dtype: Any
    reproducible: bool
    weight_shape: Shape | None = None
    bias_shape: Shape | None = None
    parameter_dtype: Any = None


def softmax_backward(
    grad: Any,
    y: Any,
    axis: Any,
    *,
    where: Any = None,
    dtype: Any = None,
    out: Any = None,
    reproducible: bool = False,
) -> Any:
    """y * (grad - sum(grad * y)). By default it has the type of y. `out` may be grad itself.

    An element that `where` leaves out is not summed, and gets 0.
    """
    arguments = ("softmax_backward", _axes(axis), dtype, reproducible)
    return _run(grad, arguments, out, _softmax_operands(y, where))


def log_softmax_backward(
    grad: Any,
    y: Any,
    axis: Any,
    *,
    where: Any = None,
    dtype: Any = None,
    out: Any = None,
    reproducible: bool = False,
) -> Any:
    """grad - exp(y) * sum(grad). The arguments are those of softmax_backward."""
    arguments = ("log_softmax_backward", _axes(axis), dtype, reproducible)
    return _run(grad, arguments, out, _softmax_operands(y, where))


def norm_backward(
    grad: Any,
    x: Any,
    axis: Any,
    *,
    rstd: Any,
    mean: Any = None,
    weight: Any = None,
    weight_shape: Sequence[int] | None = None,
    bias_shape: Sequence[int] | None = None,
    parameter_dtype: Any = None,
    dtype: Any = None,
    out: Any = None,
    reproducible: bool = False,
) -> tuple[Any, Any, Any]:
    """The gradients of x, the weight and the bias, for a layer norm, or without `mean` an RMS norm.

    `mean` and `rstd` keep the reduced axes. A parameter's gradient is None unless its shape is
    given. By default it has the weight's type, and that of x has x's. `out` is for the latter.
    """
    operands: PlainOperands = (("input", "x", x),)
    if mean is not None:
        operands += (("input", "mean", mean),)
    operands += (("input", "rstd", rstd),)
    if weight is not None:
        operands += (("input", "weight", weight),)
    arguments = (
        "rms_norm_backward" if mean is None else "layer_norm_backward",
        _axes(axis),
        dtype,
        reproducible,
        None if weight_shape is None else tuple(weight_shape),
        None if bias_shape is None else tuple(bias_shape),
        parameter_dtype,
    )
    gradients: tuple[Any, Any, Any] = _run(grad, arguments, out, operands)
    return gradients


def _softmax_operands(y: Any, where: Any) -> PlainOperands:
    saved = ("input", "y", y)
    return (saved,) if where is None else (saved, ("where", "where", where))


def _axes(axis: Any) -> Shape | None:
    return None if axis is None else (axis,) if isinstance(axis, int) else tuple(axis)


def _run(grad: Any, arguments: Any, out: Any, operands: PlainOperands) -> Any:
    result = repeat(grad, arguments, out, operands)
    if result is not None:
        return result
    sources = [TORCH.view_of("grad", grad)]
    sources += [TORCH.view_of(name, tensor) for _, name, tensor in operands]
    named = tuple([(name, sources[i].layout) for i, (_, name, _) in enumerate(operands, 1)])
    into = None if out is None else TORCH.layout_of_out(out)
    call = prepared(Arguments(*arguments), sources[0].layout, named, into)
    results = ([] if out is None else [out]) + [allocate() for allocate in call.allocators]
    TORCH.run(call.plan, sources, results, call.allocate_workspace and call.allocate_workspace())
    if isinstance(TORCH, ExchangingTorch):
        TORCH.repeats.remember(grad, arguments, out, operands, call)
    return call.nested(results) if call.nested else results[0]


@functools.lru_cache(REMEMBERED_PLANS)
def prepared(
    arguments: Arguments,
    grad: Layout,
    operands: tuple[tuple[str, Layout], ...],
    out: Layout | None,
) -> Call:
    """The plan reads grad and then the operands, of which the first is x or y. It writes their
    gradient, and then each wanted one of the weight and the bias."""
    saved = operands[0][1]
    order = order_of(saved.lengths, saved.strides, grad.lengths)
    dtype = None if arguments.dtype is None else type_named(arguments.dtype)
    if out is not None:
        check_out(out, grad, grad.lengths)
        if dtype not in (None, out.type):
            raise ValueError(f"dtype is {dtype}, but out has elements of {out.type}; give one type")
    transform = _native.Transform(arguments.function, dtype if out is None else out.type)
    transform.strides = packed_strides(grad.lengths, order) if out is None else out.strides
    shapes = (arguments.weight_shape, arguments.bias_shape)
    of_parameters = arguments.parameter_dtype
    transform.set_gradients(*shapes, None if of_parameters is None else type_named(of_parameters))
    problem = _native.Problem(
        grad.type,
        grad.lengths,
        grad.strides,
        arguments.axes,
        [],
        False,
        False,
        arguments.reproducible,
    )
    problem.set_transform(transform)
    for name, own in operands:
        refuse_other_device((grad.lengths, grad.place_name), name, (own.lengths, own.place_name))
        role, known_as = ("where", "") if name == "where" else ("input", name)
        problem.add_operand(role, known_as, own.type, own.lengths, own.strides)

    plan = _native.Plan(engine_on(*grad.place), problem)
    allocators = [
        TORCH.allocator(grad, shape, problem.output_type(1))
        for shape in shapes
        if shape is not None
    ]
    if out is None:
        allocators.insert(0, TORCH.allocator(grad, grad.lengths, problem.output_type(0), order))
    size = plan.workspace_bytes
    is_norm = operands[0][0] == "x"
    return Call(
        plan,
        TORCH.allocator(grad, (size,), "u8") if size else None,
        allocators,
        functools.partial(_three_gradients, *shapes) if is_norm else None,
        lambda values: (values, []),
    )


def _three_gradients(weight: Shape | None, bias: Shape | None, results: list[Any]) -> Any:
    return (
        results[0],
        None if weight is None else results[1],
        None if bias is None else results[-1],
    )
