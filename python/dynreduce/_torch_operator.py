"""The call as a torch.library operator, for compilers, transforms and subclasses of Tensor."""

from collections.abc import Sequence
from typing import Any

import torch

from ._layout import Layout
from ._operation import packed, parameter_values, unpacked
from ._problem import result_types
from ._request import Arguments, NamedArguments, Request, request_of
from ._torch import (
    AXES_OF_SCALAR,
    TORCH,
    first_with_gradient,
    has_tangent,
    needs_gradient,
    refuse_gradient,
    repeat,
    tensors_of,
    torch_type,
)
from ._torch_memory import check_memory, views_of_graph_inputs
from ._types import spelt_out, type_named


def through_operator(x: Any, arguments: Arguments, out: Any) -> Any:
    """torch.compile traces this function, but not the operators' kernels."""
    request, values = request_of(arguments), parameter_values(NamedArguments(*arguments).op)
    refuse_gradient(x, request.operations)
    tensors = [] if out is None else tensors_of(request, out)
    is_compiling = torch.compiler.is_dynamo_compiling()
    # On the way to a kernel, PyTorch may itself read x, to negate it.
    if not is_compiling:
        check_memory(x, tensors)
    if out is None:
        given = _operator_arguments(request, values, request.types)
        return request.nested(torch.ops.dynreduce.reduce(x, *given))
    types = request.types_for([type_named(tensor.dtype) for tensor in tensors])
    results = torch.ops.dynreduce.reduce_for(
        tensors, x, *_operator_arguments(request, values, types)
    )
    for number, tensor in enumerate(tensors):
        _check_fits(x, results[number], tensor)
    for number, tensor in enumerate(tensors):
        tensor.copy_(results[number])
    return request.nested(tensors)


def _check_fits(x: Any, result: Any, out: Any) -> None:
    if out.shape != result.shape or out.device != result.device:
        raise ValueError(
            f"out has shape {tuple(out.shape)} on {out.device}; "
            f"the result has shape {tuple(result.shape)} on {result.device}"
        )
    # Only indices can differ in type.
    if out.dtype != result.dtype and (out.dtype != torch.int32 or x.numel() > 2**31 * out.numel()):
        raise ValueError(f"{out.dtype} cannot hold these indices; choose torch.int64")


_SCHEMA = (
    "Tensor x, str[] ops, int[]? axes, bool keepdims, str[] types, str nan, str ties, "
    "float correction, bool indices, bool reproducible, str[] code, Scalar[] parameters"
)


def _operator_arguments(
    request: Request, values: list[float], types: Sequence[str | None]
) -> tuple[Any, ...]:
    """Those that follow x."""
    return (
        list(request.operations),
        None if request.axes is None else list(request.axes),
        request.keepdims,
        [dtype or "default" for dtype in types],
        request.nan,
        request.ties,
        request.correction,
        request.indices,
        request.reproducible,
        packed(request.codes),
        values,
    )


def _call_arguments(
    ops: list[str], axes: list[int] | None, keepdims: bool, types: list[str], *others: Any
) -> Arguments:
    dtypes = tuple([None if dtype == "default" else spelt_out(dtype) for dtype in types])
    operations = unpacked(ops, *others[-2:])
    return (operations, None if axes is None else tuple(axes), keepdims, dtypes, *others[:-2])


def _compute(x: Any, *given: Any) -> list[Any]:
    arguments = _call_arguments(*given)
    results = repeat(x, arguments, None) or TORCH.reduce(x, arguments, None)
    return [each for result in results for each in (result if type(result) is tuple else (result,))]


def _describe(x: Any, *given: Any) -> list[Any]:
    # The parameters' values may be symbols too.
    request = request_of(_call_arguments(*given[:-1], [0] * len(given[-1])))
    if x.ndim == 0 and request.axes in AXES_OF_SCALAR:
        request = request._replace(axes=None)
    # The lengths may be symbols, and the types do not depend on them.
    types = result_types(request, Layout("cpu", 0, type_named(x.dtype), (1,) * x.ndim))
    shape = request.result_shape(x.shape)
    return [x.new_empty(shape, dtype=torch_type(dtype)) for dtype in types]


def _below_autograd(keys: Any, x: Any, ops: list[str], *given: Any) -> list[Any]:
    """Autograd's kernel. PyTorch calls it once for each of the nested transforms of torch.func.

    So it sees every tangent, which a custom_op's own kernel would drop without a word.
    """

    def compute() -> list[Any]:
        with torch._C._AutoDispatchBelowAutograd():
            below = keys & torch._C._after_autograd_keyset
            return list(torch.ops.dynreduce.reduce.default.redispatch(below, x, ops, *given))

    if has_tangent(x) or torch._C._are_functorch_transforms_active():
        refuse_gradient(x, ops)
    if needs_gradient(x) and first_with_gradient(ops):
        return list(_RefusedBackward.apply(x, compute))
    return compute()


class _RefusedBackward(torch.autograd.Function):  # type: ignore[misc]
    """A saved graph may run with autograd on, as long as nobody asks it for this gradient."""

    @staticmethod
    def forward(context: Any, x: Any, compute: Any) -> tuple[Any, ...]:
        return tuple(compute())

    @staticmethod
    def backward(context: Any, *gradients: Any) -> None:
        raise RuntimeError("dynreduce has no gradients; pass it x.detach()")


def _reduce_for(outs: list[Any], x: Any, *given: Any) -> Any:
    """The results for `outs`, once those are checked. A compiler replaces it by what it calls.

    Tracing shows how the graph's own tensors overlap. Its arguments may overlap anew in each run,
    so those are checked then too. The others must not be: a compiler lets equal ones share memory.
    """
    check_memory(x, outs)
    is_input, *are_inputs = views_of_graph_inputs([x, *outs])
    watched = [out for number, out in enumerate(outs) if are_inputs[number]]
    if not watched or torch._C._are_functorch_transforms_active():
        return torch.ops.dynreduce.reduce(x, *given)
    return torch.ops.dynreduce.reduce_apart(watched, is_input, x.detach(), *given)


def _compute_apart(outs: list[Any], from_x: bool, x: Any, *given: Any) -> list[Any]:
    check_memory(x if from_x else None, outs)
    return _compute(x, *given)


_operators = torch.library.Library("dynreduce", "FRAGMENT")


def _define(name: str, leading: str, kernels: dict[str, Any]) -> None:
    _operators.define(
        f"{name}({leading}{_SCHEMA}) -> Tensor[]", tags=(torch.Tag.pt2_compliant_tag,)
    )
    for key, kernel in kernels.items():
        # This is torch.compiler.disable, less the second that it takes to import the compiler.
        _operators.impl(name, torch._disable_dynamo(kernel), key, with_keyset=key == "Autograd")


_define("reduce", "", {"CompositeExplicitAutograd": _compute, "Autograd": _below_autograd})
_define("reduce_for", "Tensor[] outs, ", {"CompositeImplicitAutograd": _reduce_for})
_define(
    "reduce_apart", "Tensor[] outs, bool from_x, ", {"CompositeExplicitAutograd": _compute_apart}
)
torch.library.register_fake("dynreduce::reduce", _describe, lib=_operators)
torch.library.register_fake(
    "dynreduce::reduce_apart", lambda outs, from_x, *given: _describe(*given), lib=_operators
)
