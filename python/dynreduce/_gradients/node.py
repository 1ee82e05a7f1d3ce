"""A call's node in autograd's graph, and the refusal of the calls that can have none."""

import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from .. import _native
from .._operands import Operands, common_shape, labelled
from .._request import Request
from .._symbols import surely
from .._torch import has_derivative, has_tangent, needs_gradient, refuse_gradient
from .reductions import REDUCTION, RULES, places_of
from .saved import Derivative, Saved, Wanted
from .segments import SEGMENTS
from .transforms import TRANSFORMS, WITH_STATISTICS

_functorch = torch._C._functorch
# An operation that is added to the engine alone is refused. The engine explains a misspelt one.
_WITHOUT_RULE = tuple(
    name for name, _, _ in _native.operations if has_derivative((name,)) and name not in RULES
)


def lacking(request: Request, operands: Operands) -> str | None:
    """What in the call has a derivative that we do not know. torch.compile traces this."""
    if request.transform is not None:
        return None if request.transform.function in TRANSFORMS else request.transform.function
    for number, operation in enumerate(request.operations):
        code = request.codes[number]
        if code is not None and (code.definition or code.expression) and operation in RULES:
            return "an operation that is given as text"
        if operation in _WITHOUT_RULE:
            return operation
        if operation in RULES and not RULES[operation].takes_segments and _has_segments(operands):
            return f"{operation} with offsets or take"
    return None


def _has_segments(operands: Operands) -> bool:
    return any([operand.is_positions for operand in operands])


def check_derivatives(request: Request, x: Any, operands: Operands, has_out: bool) -> None:
    """Refuses a call that would lose a derivative. torch.compile traces this."""
    if not has_derivative(request.operations):
        return
    unknown = lacking(request, operands)
    for label, tensor in labelled(x, operands):
        if has_tangent(tensor):
            refuse_gradient(label, tensor, "in forward mode")
        elif unknown is not None:
            refuse_gradient(label, tensor, f"for {unknown}")
        elif has_out:
            refuse_gradient(label, tensor, "for a call with out")


def is_tracked(request: Request, x: Any, operands: Operands) -> bool:
    """Whether the call needs a node."""
    is_wanted = any(needs_gradient(tensor) for _, tensor in labelled(x, operands))
    return is_wanted and has_derivative(request.operations)


def needs_statistics(request: Request) -> bool:
    return request.transform is not None and request.transform.function in WITH_STATISTICS


def tracked(request: Request, x: Any, operands: Operands, results: list[Any]) -> list[Any]:
    """The results, which were computed without autograd, as the outputs of a node.

    Like the node of one of PyTorch's own operators, it belongs to one level of torch.func's
    transforms, and so it passes over Function.apply, which would visit them all.
    """
    apply = super(torch.autograd.Function, Dynreduce).apply
    arguments = ((request, operands, results), x, *[operand.array for operand in operands])
    if not torch._C._are_functorch_transforms_active():
        return list(apply(*arguments))
    with enable_single_level_autograd_function():
        return list(apply(*arguments))


def _derivative_of(request: Request, operands: Operands) -> Derivative:
    if request.transform is not None:
        return TRANSFORMS[request.transform.function]
    return SEGMENTS if _has_segments(operands) else REDUCTION


class Dynreduce(torch.autograd.Function):  # type: ignore[misc]
    """A result shows it as its grad_fn, under the name DynreduceBackward."""

    @staticmethod
    def forward(context: Any, call: Any, x: Any, *others: Any) -> tuple[Any, ...]:
        request, operands, results = call
        context.request, context.lacking = request, lacking(request, operands)
        if context.lacking is not None:
            return tuple(results)
        inputs = dict(labelled(x, operands))
        context.labels, context.shape = list(inputs), common_shape(x, operands, request.axes)
        context.derivative = _derivative_of(request, operands)
        context.wanted = {
            label: Wanted(tuple(tensor.shape), tensor.dtype)
            for label, tensor in inputs.items()
            if tensor.requires_grad
        }
        is_wide = any(each.dtype == torch.float64 for each in (x, *others, *results))
        context.arithmetic = torch.float64 if is_wide else torch.float32
        context.set_materialize_grads(False)
        if request.transform is None and len(results) > 1:
            places = places_of(request)
            context.mark_non_differentiable(*[results[i] for op, i, _ in places if op not in RULES])

        has_factor = "weights" in context.wanted or "y" in context.wanted
        reads_x, numbers = context.derivative.reads(request, x.dtype, results, has_factor)
        unread = [each.name == "bias" or each.role == "input" for each in operands]
        context.save_for_backward(
            x if reads_x else None,
            *[None if unread[i] else tensor for i, tensor in enumerate(others)],
            *[result if i in numbers else None for i, result in enumerate(results)],
        )
        return tuple(results)

    @staticmethod
    def backward(context: Any, *grads: Any) -> tuple[Any, ...]:
        # A saved graph may run with autograd on, as long as nobody asks it for this gradient.
        if context.lacking is not None:
            raise RuntimeError(
                f"dynreduce has no gradient for {context.lacking}; pass it x.detach()"
            )
        # A compiled function may call backward(), and the compiler would then trace ours.
        gradients = (_untraced if "torch._dynamo" in sys.modules else _gradients)(context, grads)
        return (None, *[gradients.get(label) for label in context.labels])


def _gradients(context: Any, grads: Sequence[Any]) -> dict[str, Any]:
    given = [grad for grad in grads if grad is not None]
    if not given:
        return {}
    if any(surely(length == 0) for length in (*context.shape, *given[0].shape)):
        return {
            label: given[0].new_zeros(shape, dtype=dtype)
            for label, (shape, dtype) in context.wanted.items()
        }
    tensors = _unwrapped(context.saved_tensors)
    inputs = dict(zip(context.labels, tensors, strict=False))
    may_fuse = not (
        torch.is_grad_enabled()
        or forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
        or any(map(_functorch.is_legacy_batchedtensor, given))
    )
    saved = Saved(
        context.request,
        context.shape,
        {label: tensor for label, tensor in inputs.items() if tensor is not None},
        context.wanted,
        tensors[len(inputs) :],
        _unwrapped(grads),
        context.arithmetic,
        may_fuse,
    )
    gradients = context.derivative.gradients(saved)
    return {label: gradients.get(label) for label in context.wanted}


_untraced = torch._disable_dynamo(_gradients)


def _unwrapped(tensors: Sequence[Any]) -> list[Any]:
    """The function that torch.func.vjp returns sees the wrappers of a transform that has ended."""
    return [None if each is None else _functorch.unwrap_if_dead(each) for each in tensors]
