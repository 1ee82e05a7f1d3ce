"""The way of a list of tensors: straight to the engine, or as the operator reduce_list."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from ._layout import Layout
from ._library import arrays_in, stranger_in_list
from ._lists import (
    check_list_call,
    common_type,
    other_device,
    refuse_mixture,
)
from ._operands import PlainOperands
from ._operation import parameter_values
from ._problem import result_types
from ._request import Arguments, NamedArguments, Ragged, Request, key_of, request_of, request_of_key
from ._torch import (
    TORCH,
    has_derivative,
    is_plain,
    refuse_gradient,
    refuse_nested,
    tensors_of,
    torch_type,
)
from ._torch_call import mark_written, reduce_untraced
from ._torch_memory import check_memory
from ._torch_operator import SCHEMA, Given, copied_to, operator_arguments, operators
from ._torch_vmap import one_by_one
from ._types import type_named


def reduce_tensors(
    x: Sequence[Any], arguments: Arguments, out: Any, operands: PlainOperands
) -> Any:
    if (
        torch.compiler.is_dynamo_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
    ):
        # torch.compile shows NumPy's arrays with the attributes of tensors.
        if isinstance(x[0], np.ndarray):
            return reduce_untraced(x, arguments, out, operands)
        return _through_operator(x, arguments, out, operands)
    request = request_of_key(key_of(arguments))
    check_list_call(request, operands)
    outs = [] if out is None else tensors_of(request, out)
    refuses_gradients = torch.is_grad_enabled() and has_derivative(request.operations)
    view = TORCH.view_of_plain_list(x, refuses_gradients)
    if view is None or not all(map(is_plain, outs)):
        return _through_operator(x, arguments, out, operands)
    result = TORCH.reduce(view, arguments, out)
    for tensor in outs:
        mark_written(tensor)
    return result


def _through_operator(
    x: Sequence[Any], arguments: Arguments, out: Any, operands: PlainOperands
) -> Any:
    """For a list that a part of PyTorch must see, or that has an odd tensor. It is traced."""
    request, values = request_of(arguments), parameter_values(NamedArguments(*arguments).op)
    check_list_call(request, operands)
    for number, tensor in enumerate(x):
        if not isinstance(tensor, torch.Tensor):
            raise stranger_in_list(f"x[{number}]", tensor, torch.Tensor)
        refuse_nested(f"x[{number}]", tensor)
        if tensor.device != x[0].device:
            raise other_device(x[0].device, number, tensor.device)
    _refuse_gradients(x, request)
    outs = [] if out is None else tensors_of(request, out)
    if not torch.compiler.is_dynamo_compiling():
        check_memory([(f"x[{number}]", tensor) for number, tensor in enumerate(x)], outs)
    types = request.types_for([type_named(each.dtype) for each in outs]) if outs else request.types
    given = operator_arguments(request, values, types, ())
    results = torch.ops.dynreduce.reduce_list(list(x), *given)
    if out is None:
        return request.nested(results)
    lengths = [tensor.numel() for tensor in x]
    return copied_to(outs, results, request, max(lengths) if request.ragged.each else sum(lengths))


def _refuse_gradients(x: Sequence[Any], request: Request) -> None:
    if has_derivative(request.operations):
        for number, tensor in enumerate(x):
            refuse_gradient(f"x[{number}]", tensor, "for a list")


def _compute(x: list[Any], *others: Any) -> list[Any]:
    return arrays_in(TORCH.reduce(TORCH.view_of_list(x), Given(*others).arguments(), None))


def _with_autograd(keys: Any, x: list[Any], *others: Any) -> list[Any]:
    """It sees the gradients and tangents of every level of torch.func, and of a saved graph."""
    _refuse_gradients(x, Given(*others).request())
    with torch._C._AutoDispatchBelowAutograd():
        below = keys & torch._C._after_autograd_keyset
        return list(torch.ops.dynreduce.reduce_list.default.redispatch(below, x, *others))


def _describe(x: list[Any], *others: Any) -> list[Any]:
    request = Given(*others).request()
    own_types = [type_named(tensor.dtype) for tensor in x]
    refuse_mixture(request, own_types)
    # The lengths may be symbols, and the types do not depend on them.
    plain = request._replace(ragged=Ragged())
    types = result_types(plain, Layout("cpu", 0, common_type(own_types), (1,)))
    shape = request.result_shape((1,), len(x) if request.ragged.each else None)
    return [x[0].new_empty(shape, dtype=torch_type(dtype)) for dtype in types]


def _batched(info: Any, batch_axes: tuple[Any, ...], x: list[Any], *others: Any) -> tuple[Any, Any]:
    return one_by_one(torch.ops.dynreduce.reduce_list, info.batch_size, batch_axes, [x, *others])


operators.define(
    f"reduce_list({SCHEMA.replace('Tensor x', 'Tensor[] x')}) -> Tensor[]",
    tags=(torch.Tag.pt2_compliant_tag,),
)
operators.impl("reduce_list", torch._disable_dynamo(_compute), "CompositeExplicitAutograd")
operators.impl("reduce_list", torch._disable_dynamo(_with_autograd), "Autograd", with_keyset=True)
torch.library.register_fake("dynreduce::reduce_list", _describe, lib=operators)
torch.library.register_vmap("dynreduce::reduce_list", _batched, lib=operators)
