"""A tensor's way: straight to the engine, unless a part of PyTorch must see the call."""

from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from ._gradients.node import lacking, needs_statistics, tracked
from ._library import arrays_in
from ._operands import Operands, PlainOperands, named
from ._other_arrays import reduce_other_array
from ._request import Arguments, Request, key_of, request_of_key
from ._torch import (
    PLAIN_TYPES,
    TORCH,
    has_derivative,
    is_plain,
    lacks_memory,
    needs_gradient,
    repeat,
    tensors_of,
)
from ._torch_operator import check_inputs, through_operator
from ._torch_vmap import register_vmap

register_vmap()

# Looked up once, since every call asks them.
_is_compiling = torch.compiler.is_dynamo_compiling
_dispatch_modes = torch._C._len_torch_dispatch_stack
_is_grad_enabled = torch.is_grad_enabled
_is_tracing = torch._C._is_tracing
_is_transforming = torch._C._are_functorch_transforms_active

# This is torch.compiler.disable, less the second that it takes to import the compiler.
reduce_untraced = torch._disable_dynamo(reduce_other_array)


def reduce_tensor(x: Any, arguments: Arguments, out: Any, operands: PlainOperands) -> Any:
    if (
        _is_compiling()
        or type(x) not in PLAIN_TYPES
        or _dispatch_modes()
        or _is_tracing()
        or _is_transforming()
        or forward_ad._current_level >= 0
        or x.is_neg()
    ):
        # torch.compile shows NumPy's arrays with the attributes of tensors.
        if isinstance(x, np.ndarray):
            return reduce_untraced(x, arguments, out, operands)
        return through_operator(x, arguments, out, named(operands))
    is_wanted = x.requires_grad and _is_grad_enabled()
    # `repeat` sees only layouts, so the rest is checked here, in line, since a call costs time.
    for _, _, tensor in operands:
        if type(tensor) not in PLAIN_TYPES or tensor.is_neg():
            return _reduce_checked(x, arguments, out, named(operands))
        if tensor.requires_grad and _is_grad_enabled():
            is_wanted = True
    if is_wanted:
        request = request_of_key(key_of(arguments))
        if has_derivative(request.operations):
            return _reduce_tracked(request, x, arguments, out, named(operands))
    if out is None:
        result = repeat(x, arguments, None, operands)
        if result is not None:
            return result
    elif is_plain(out) and not needs_gradient(out):
        result = repeat(x, arguments, out, operands)
        if result is not None:
            mark_written(out)
            return result
    return _reduce_checked(x, arguments, out, named(operands))


def _reduce_checked(x: Any, arguments: Arguments, out: Any, operands: Operands) -> Any:
    """The long way, for a call that is new or may be at fault."""
    request = request_of_key(key_of(arguments))
    check_inputs(request, x, operands, out)
    tensors = [] if out is None else tensors_of(request, out)
    others = [operand.array for operand in operands]
    if not all(map(is_plain, tensors + others)) or any(map(lacks_memory, [x, *others])):
        return through_operator(x, arguments, out, operands)
    result = TORCH.reduce(x, arguments, out, operands)
    for tensor in tensors:
        mark_written(tensor)
    return result


def _reduce_tracked(
    request: Request, x: Any, arguments: Arguments, out: Any, operands: Operands
) -> Any:
    if out is not None or lacking(request, operands):
        check_inputs(request, x, operands, out)
    if needs_statistics(request):
        arguments = (*arguments[:9], (True, *arguments[9][1:]))
    with torch.no_grad():
        results = arrays_in(reduce_tensor(x, arguments, None, operands))
    return request.nested(tracked(request, x, operands, results))


def mark_written(tensor: Any) -> None:
    """So that autograd notices if it had saved the old values."""
    if not tensor.is_inference():
        torch.autograd.graph.increment_version(tensor)
