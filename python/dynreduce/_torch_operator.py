"""The call as a torch.library operator, for compilers, transforms and subclasses of Tensor."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ._layout import Layout, order_of, packed_strides
from ._library import arrays_in, stranger
from ._operands import Operand, Operands, refuse_other_device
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
from ._transform_problem import result_shapes, transform_types
from ._types import spelt_out, type_named


def check_operands(x: Any, operands: Operands, operations: Sequence[str]) -> None:
    for operand in operands:
        tensor = operand.array
        if not isinstance(tensor, torch.Tensor):
            raise stranger(operand, torch.Tensor, x.shape)
        refuse_other_device((x.shape, x.device), operand.label, (tensor.shape, tensor.device))
        refuse_gradient(tensor, operations, operand.label)


def through_operator(x: Any, arguments: Arguments, out: Any, operands: Operands) -> Any:
    """torch.compile traces this function, but not the operators' kernels."""
    request, values = request_of(arguments), parameter_values(NamedArguments(*arguments).op)
    refuse_gradient(x, request.operations)
    check_operands(x, operands, request.operations)
    tensors = [] if out is None else tensors_of(request, out)
    # On the way to a kernel, PyTorch may itself read x, to negate it.
    if not torch.compiler.is_dynamo_compiling():
        check_memory(_labelled(x, operands), tensors, request.transform is not None)
    if out is None:
        given = _operator_arguments(request, values, request.types, operands)
        return request.nested(torch.ops.dynreduce.reduce(x, *given))
    types = request.types_for([type_named(tensor.dtype) for tensor in tensors])
    given = _operator_arguments(request, values, types, operands)
    results = torch.ops.dynreduce.reduce_for(tensors, x, *given)
    elements = math.prod(_common_shape(x, operands))
    for number, tensor in enumerate(tensors):
        _check_fits(elements, results[number], tensor)
    for number, tensor in enumerate(tensors):
        tensor.copy_(results[number])
    return request.nested([*tensors, *results[len(tensors) :]])


def _labelled(x: Any, operands: Operands) -> list[tuple[str, Any]]:
    return [("x", x), *[(operand.label, operand.array) for operand in operands]]


def _common_shape(x: Any, operands: Operands) -> tuple[int, ...]:
    """The engine's rule for broadcasting, which cannot take the symbolic lengths of a graph."""
    common = list(x.shape)
    for operand in operands:
        own = () if operand.is_target else operand.array.shape
        common = [1] * (len(own) - len(common)) + common
        for back in range(1, len(own) + 1):
            if common[-back] == 1:
                common[-back] = own[-back]
            elif own[-back] != 1 and own[-back] != common[-back]:
                shapes = [
                    f"{label} has shape {tuple(each.shape)}"
                    for label, each in _labelled(x, operands)
                ]
                raise ValueError(
                    f"the arrays do not broadcast: {', '.join(shapes)}; counted from the last "
                    "axis, their lengths must be equal or 1"
                )
    return tuple(common)


def _check_fits(elements: int, result: Any, out: Any) -> None:
    if out.shape != result.shape or out.device != result.device:
        raise ValueError(
            f"out has shape {tuple(out.shape)} on {out.device}; "
            f"the result has shape {tuple(result.shape)} on {result.device}"
        )
    # Only indices can differ in type.
    if out.dtype != result.dtype and (out.dtype != torch.int32 or elements > 2**31 * out.numel()):
        raise ValueError(f"{out.dtype} cannot hold these indices; choose torch.int64")


_SCHEMA = (
    "Tensor x, str[] ops, int[]? axes, bool keepdims, str[] types, str nan, str ties, "
    "float correction, bool indices, bool reproducible, str[] code, Scalar[] parameters, "
    "str roles='', Tensor? a=None, Tensor? b=None, Tensor? c=None, Tensor? d=None, "
    "str? results=None, bool statistics=False, float eps=0, int ignore_index=0"
)
_OPERAND_SLOTS = _SCHEMA.count("Tensor? ")


class _Given(NamedTuple):
    """The operator's arguments after x. PyTorch leaves out those that have their defaults."""

    ops: list[str]
    axes: list[int] | None
    keepdims: bool
    types: list[str]
    nan: str
    ties: str
    correction: float
    indices: bool
    reproducible: bool
    code: list[str]
    parameters: list[float]
    # Such as "input:y where:", for the operands that follow. A list could have no default.
    roles: str = ""
    a: Any = None
    b: Any = None
    c: Any = None
    d: Any = None
    # The rest is for a transform. This has the names of its results, and is None for a reduction.
    results: str | None = None
    statistics: bool = False
    eps: float = 0
    ignore_index: int = 0

    def arguments(self) -> Arguments:
        operations = unpacked(self.ops, self.code, self.parameters)
        axes = None if self.axes is None else tuple(self.axes)
        dtypes = tuple([None if dtype == "default" else spelt_out(dtype) for dtype in self.types])
        names = tuple((self.results or "").split())
        return (
            operations,
            axes,
            self.keepdims,
            dtypes,
            self.nan,
            self.ties,
            self.correction,
            self.indices,
            self.reproducible,
            None if self.results is None else (self.statistics, self.eps, self.ignore_index, names),
        )

    def operands(self) -> Operands:
        named = [each.split(":") for each in self.roles.split()]
        tensors = (self.a, self.b, self.c, self.d)
        return tuple([Operand(role, name, tensors[i]) for i, (role, name) in enumerate(named)])


def _operator_arguments(
    request: Request, values: list[float], types: Sequence[str | None], operands: Operands
) -> tuple[Any, ...]:
    """Those that follow x."""
    if len(operands) > _OPERAND_SLOTS:
        raise ValueError(
            f"the call has {len(operands)} arrays beside x; at most {_OPERAND_SLOTS} fit "
            "PyTorch's operator, and one of those must be where"
        )
    tensors = [operand.array for operand in operands]
    transform: tuple[Any, ...] = ()
    if request.transform is not None:
        _, statistics, eps, ignore_index, results = request.transform
        tensors += [None] * (_OPERAND_SLOTS - len(tensors))
        transform = (" ".join(results), statistics, eps, ignore_index)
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
        " ".join([f"{operand.role}:{operand.name}" for operand in operands]),
        *tensors,
        *transform,
    )


def _compute(x: Any, *others: Any) -> list[Any]:
    given = _Given(*others)
    arguments, operands = given.arguments(), given.operands()
    result = repeat(x, arguments, None, operands)
    return arrays_in(TORCH.reduce(x, arguments, None, operands) if result is None else result)


def _describe(x: Any, *others: Any) -> list[Any]:
    def layout_of(tensor: Any) -> Layout:
        # The lengths may be symbols, and the types do not depend on them.
        return Layout("cpu", 0, type_named(tensor.dtype), (1,) * tensor.ndim)

    given = _Given(*others)
    operands = given.operands()
    shape = _common_shape(x, operands)
    # The parameters' values may be symbols too.
    request = request_of(given._replace(parameters=[0.0] * len(given.parameters)).arguments())
    request = request._replace(
        operands=tuple([each.holding(layout_of(each.array)) for each in operands])
    )
    if not shape and request.axes in AXES_OF_SCALAR:
        request = request._replace(axes=None)
    if request.transform is None:
        types = result_types(request, layout_of(x))
        shapes = [request.result_shape(shape)] * len(types)
    else:
        types, shapes = transform_types(request, layout_of(x)), result_shapes(request, shape)
    results = [x.new_empty(shapes[i], dtype=torch_type(dtype)) for i, dtype in enumerate(types)]
    if request.transform is not None and request.transform.maps_elements:
        order = order_of(x.shape, x.stride(), shape)
        if order:
            results[0] = results[0].new_empty_strided(shape, packed_strides(shape, order))
    return results


def _below_autograd(keys: Any, x: Any, ops: list[str], *given: Any) -> list[Any]:
    """Autograd's kernel. PyTorch calls it once for each of the nested transforms of torch.func.

    So it sees every tangent, which a custom_op's own kernel would drop without a word.
    """

    def compute() -> list[Any]:
        with torch._C._AutoDispatchBelowAutograd():
            below = keys & torch._C._after_autograd_keyset
            return list(torch.ops.dynreduce.reduce.default.redispatch(below, x, ops, *given))

    inputs = _labelled(x, _Given(ops, *given).operands())
    for label, tensor in inputs:
        if has_tangent(tensor) or torch._C._are_functorch_transforms_active():
            refuse_gradient(tensor, ops, label)
    tracked = [tensor for _, tensor in inputs if needs_gradient(tensor)]
    if tracked and first_with_gradient(ops):
        return list(_RefusedBackward.apply(compute, *tracked))
    return compute()


class _RefusedBackward(torch.autograd.Function):  # type: ignore[misc]
    """A saved graph may run with autograd on, as long as nobody asks it for this gradient."""

    @staticmethod
    def forward(context: Any, compute: Any, *tracked: Any) -> tuple[Any, ...]:
        return tuple(compute())

    @staticmethod
    def backward(context: Any, *gradients: Any) -> None:
        raise RuntimeError("dynreduce has no gradients; pass it x.detach()")


def _reduce_for(outs: list[Any], x: Any, *others: Any) -> Any:
    """The results for `outs`, once those are checked. A compiler replaces it by what it calls.

    Tracing shows how the graph's own tensors overlap. Its arguments may overlap anew in each run,
    so those are checked then too. The others must not be: a compiler lets equal ones share memory.
    """
    given = _Given(*others)
    inputs = _labelled(x, given.operands())
    check_memory(inputs, outs, given.results is not None)
    are_inputs = views_of_graph_inputs([*outs, *[tensor for _, tensor in inputs]])
    watched = [out for number, out in enumerate(outs) if are_inputs[number]]
    if not watched or torch._C._are_functorch_transforms_active():
        return torch.ops.dynreduce.reduce(x, *others)
    # A bit for x, and one for each operand.
    arguments = sum(flag << bit for bit, flag in enumerate(are_inputs[len(outs) :]))
    detached = [each.detach() if isinstance(each, torch.Tensor) else each for each in (x, *others)]
    return torch.ops.dynreduce.reduce_apart(watched, arguments, *detached)


def _compute_apart(outs: list[Any], arguments: int, x: Any, *others: Any) -> list[Any]:
    given = _Given(*others)
    inputs = [
        each for bit, each in enumerate(_labelled(x, given.operands())) if arguments >> bit & 1
    ]
    check_memory(inputs, outs, given.results is not None)
    return _compute(x, *others)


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
    "reduce_apart", "Tensor[] outs, int arguments, ", {"CompositeExplicitAutograd": _compute_apart}
)
torch.library.register_fake("dynreduce::reduce", _describe, lib=_operators)
torch.library.register_fake(
    "dynreduce::reduce_apart", lambda outs, arguments, *given: _describe(*given), lib=_operators
)
