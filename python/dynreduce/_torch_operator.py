"""The call as a torch.library operator, for compilers, transforms and subclasses of Tensor."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ._gradients.node import check_derivatives, is_tracked, needs_statistics, tracked
from ._layout import Layout, order_of, packed_strides
from ._library import arrays_in, stranger
from ._operands import (
    Operand,
    Operands,
    array_for,
    common_shape,
    labelled,
    refuse_other_device,
    segments_of,
)
from ._operation import packed, parameter_values, unpacked
from ._problem import result_types
from ._request import Arguments, NamedArguments, Request, ragged_of, request_of
from ._segments import count_of_segments
from ._torch import (
    AXES_OF_SCALAR,
    TORCH,
    has_tangent,
    needs_gradient,
    refuse_nested,
    repeat,
    tensors_of,
    torch_type,
)
from ._torch_memory import check_memory, views_of_graph_inputs
from ._transform_problem import result_shapes, transform_types
from ._types import spelt_out, type_named


def check_inputs(request: Request, x: Any, operands: Operands, out: Any) -> None:
    refuse_nested("x", x)
    for operand in operands:
        tensor = operand.array
        if not isinstance(tensor, torch.Tensor):
            raise stranger(operand, torch.Tensor, x.shape)
        refuse_nested(operand.label, tensor)
        refuse_other_device((x.shape, x.device), operand.label, (tensor.shape, tensor.device))
    check_derivatives(request, x, operands, out is not None)


def through_operator(x: Any, arguments: Arguments, out: Any, operands: Operands) -> Any:
    """torch.compile traces this function, but not the operators' kernels."""
    request, values = request_of(arguments), parameter_values(NamedArguments(*arguments).op)
    check_inputs(request, x, operands, out)
    tensors = [] if out is None else tensors_of(request, out)
    # On the way to a kernel, PyTorch may itself read x, to negate it.
    if not torch.compiler.is_dynamo_compiling():
        check_memory(labelled(x, operands), tensors, request.transform is not None)
    if out is None:
        given = operator_arguments(request, values, request.types, operands)
        return request.nested(torch.ops.dynreduce.reduce(x, *given))
    types = request.types_for([type_named(tensor.dtype) for tensor in tensors])
    given = operator_arguments(request, values, types, operands)
    results = torch.ops.dynreduce.reduce_for(tensors, x, *given)
    shape = common_shape(x, operands, request.axes)
    kept = request.kept_axes(len(shape))
    reduced = math.prod([n for axis, n in enumerate(shape) if axis not in kept])
    return copied_to(tensors, results, request, reduced)


def copied_to(tensors: list[Any], results: list[Any], request: Request, reduced: int) -> Any:
    """Fills the tensors of `out`. An index counts up to `reduced` elements."""
    for number, tensor in enumerate(tensors):
        _check_fits(reduced, results[number], tensor)
    for number, tensor in enumerate(tensors):
        tensor.copy_(results[number])
    return request.nested([*tensors, *results[len(tensors) :]])


def _check_fits(reduced: int, result: Any, out: Any) -> None:
    if out.shape != result.shape or out.device != result.device:
        raise ValueError(
            f"out has shape {tuple(out.shape)} on {out.device}; "
            f"the result has shape {tuple(result.shape)} on {result.device}"
        )
    # Only indices can differ in type.
    if out.dtype != result.dtype and (out.dtype != torch.int32 or reduced > 2**31):
        raise ValueError(f"{out.dtype} cannot hold these indices; choose torch.int64")


SCHEMA = (
    "Tensor x, str[] ops, int[]? axes, bool keepdims, str[] types, str nan, str ties, "
    "float correction, bool indices, bool reproducible, str[] code, Scalar[]? reals, "
    "Scalar[]? integers, "
    "str roles='', Tensor? a=None, Tensor? b=None, Tensor? c=None, Tensor? d=None, "
    "str? results=None, bool statistics=False, float eps=0, int ignore_index=0, "
    "Tensor? offsets=None, Tensor? take=None, Scalar? empty=None, bool check=True, bool each=False"
)
_OPERAND_SLOTS = 4


class Given(NamedTuple):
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
    reals: list[float] | None
    integers: list[int] | None
    # Such as "input:y where:", for the operands that follow. A list could have no default.
    roles: str = ""
    a: Any = None
    b: Any = None
    c: Any = None
    d: Any = None
    # Four are for a transform. This has the names of its results, and is None for a reduction.
    results: str | None = None
    statistics: bool = False
    eps: float = 0
    ignore_index: int = 0
    offsets: Any = None
    take: Any = None
    empty: float | None = None
    check: bool = True
    each: bool = False

    def arguments(self) -> Arguments:
        operations = unpacked(self.ops, self.code, self.reals, self.integers)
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
            ragged_of(self.empty, self.check, self.each),
        )

    def request(self) -> Request:
        """It leaves out the values of the parameters and of `empty`, which may be symbols."""
        blank = self._replace(
            reals=[0.0] * len(self.reals or ()),
            integers=[0] * len(self.integers or ()),
            empty=None if self.empty is None else 0,
        )
        return request_of(blank.arguments())

    def operands(self) -> Operands:
        named = [each.split(":") for each in self.roles.split()]
        tensors = (self.a, self.b, self.c, self.d)
        operands = [Operand(role, name, tensors[i]) for i, (role, name) in enumerate(named)]
        return (*operands, *segments_of(self.offsets, self.take))


def operator_arguments(
    request: Request, values: list[float], types: Sequence[str | None], operands: Operands
) -> tuple[Any, ...]:
    """Those that follow x."""
    offsets, take = array_for("offsets", operands), array_for("take", operands)
    operands = tuple([operand for operand in operands if not operand.is_positions])
    if len(operands) > _OPERAND_SLOTS:
        raise ValueError(
            f"the call has {len(operands)} arrays beside x; at most {_OPERAND_SLOTS} fit "
            "PyTorch's operator, and one of those must be where"
        )
    tensors = [operand.array for operand in operands]
    rest: tuple[Any, ...] = ()
    empty, _, check, each = request.ragged
    if request.transform is not None:
        _, statistics, eps, ignore_index, results = request.transform
        rest = (" ".join(results), statistics, eps, ignore_index)
    elif offsets is not None or take is not None or empty is not None or each:
        rest = (None, False, 0.0, 0, offsets, take, empty, check, each)
    if rest:
        tensors += [None] * (_OPERAND_SLOTS - len(tensors))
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
        *packed(request.codes, values),
        " ".join([f"{operand.role}:{operand.name}" for operand in operands]),
        *tensors,
        *rest,
    )


def _compute(x: Any, *others: Any) -> list[Any]:
    given = Given(*others)
    arguments, operands = given.arguments(), given.operands()
    result = repeat(x, arguments, None, operands)
    return arrays_in(TORCH.reduce(x, arguments, None, operands) if result is None else result)


def describe(x: Any, *others: Any) -> list[Any]:
    def layout_of(tensor: Any) -> Layout:
        # The lengths may be symbols, and the types do not depend on them.
        return Layout("cpu", 0, type_named(tensor.dtype), (1,) * tensor.ndim)

    given = Given(*others)
    operands = given.operands()
    shape = common_shape(x, operands, given.axes)
    request = given.request()._replace(
        operands=tuple([each.holding(layout_of(each.array)) for each in operands])
    )
    if not shape and request.axes in AXES_OF_SCALAR:
        request = request._replace(axes=None)
    if request.transform is None:
        types = result_types(request, layout_of(x))
        segments = None if given.offsets is None else count_of_segments(given.offsets.shape)
        shapes = [request.result_shape(shape, segments)] * len(types)
    else:
        types, shapes = transform_types(request, layout_of(x)), result_shapes(request, shape)
    results = [x.new_empty(shapes[i], dtype=torch_type(dtype)) for i, dtype in enumerate(types)]
    if request.transform is not None and request.transform.maps_elements:
        order = order_of(x.shape, x.stride(), shape)
        if order:
            results[0] = results[0].new_empty_strided(shape, packed_strides(shape, order))
    return results


def _with_autograd(name: str, keys: Any, *arguments: Any) -> list[Any]:
    """Autograd's kernel. PyTorch calls it once for each of the nested transforms of torch.func.

    So it sees every tangent, which a custom_op's own kernel would drop without a word.
    """
    place = 2 if name == "reduce_apart" else 0
    x, given = arguments[place], Given(*arguments[place + 1 :])

    def compute(given: Given) -> list[Any]:
        operator = getattr(torch.ops.dynreduce, name).default
        with torch._C._AutoDispatchBelowAutograd():
            below = keys & torch._C._after_autograd_keyset
            return list(operator.redispatch(below, *arguments[: place + 1], *given))

    operands = given.operands()
    tensors = [tensor for _, tensor in labelled(x, operands)]
    has_tangents = any(map(has_tangent, tensors))
    if not has_tangents and not any(map(needs_gradient, tensors)):
        return compute(given)
    request = given.request()
    if has_tangents or torch._C._are_functorch_transforms_active():
        check_derivatives(request, x, operands, has_out=False)
    if not is_tracked(request, x, operands):
        return compute(given)
    if given.statistics or not needs_statistics(request):
        return tracked(request, x, operands, compute(given))
    return tracked(request, x, operands, compute(given._replace(statistics=True)))[:1]


def _reduce_for(outs: list[Any], x: Any, *others: Any) -> Any:
    """The results for `outs`, once those are checked. A compiler replaces it by what it calls.

    Tracing shows how the graph's own tensors overlap. Its arguments may overlap anew in each run,
    so those are checked then too. The others must not be: a compiler lets equal ones share memory.
    """
    given = Given(*others)
    inputs = labelled(x, given.operands())
    check_memory(inputs, outs, given.results is not None)
    are_inputs = views_of_graph_inputs([*outs, *[tensor for _, tensor in inputs]])
    watched = [out for number, out in enumerate(outs) if are_inputs[number]]
    if not watched or torch._C._are_functorch_transforms_active():
        return torch.ops.dynreduce.reduce(x, *others)
    # A bit for x, and one for each operand.
    arguments = sum(flag << bit for bit, flag in enumerate(are_inputs[len(outs) :]))
    return torch.ops.dynreduce.reduce_apart(watched, arguments, x, *others)


def _compute_apart(outs: list[Any], arguments: int, x: Any, *others: Any) -> list[Any]:
    given = Given(*others)
    inputs = [
        each for bit, each in enumerate(labelled(x, given.operands())) if arguments >> bit & 1
    ]
    check_memory(inputs, outs, given.results is not None)
    return _compute(x, *others)


operators = torch.library.Library("dynreduce", "FRAGMENT")


def _define(name: str, leading: str, kernels: dict[str, Any]) -> None:
    operators.define(f"{name}({leading}{SCHEMA}) -> Tensor[]", tags=(torch.Tag.pt2_compliant_tag,))
    for key, kernel in kernels.items():
        # This is torch.compiler.disable, less the second that it takes to import the compiler.
        operators.impl(name, torch._disable_dynamo(kernel), key, with_keyset=key == "Autograd")


def _kernels(name: str, compute: Any) -> dict[str, Any]:
    def autograd(keys: Any, *arguments: Any) -> list[Any]:
        return _with_autograd(name, keys, *arguments)

    return {"CompositeExplicitAutograd": compute, "Autograd": autograd}


_define("reduce", "", _kernels("reduce", _compute))
_define("reduce_for", "Tensor[] outs, ", {"CompositeImplicitAutograd": _reduce_for})
_define("reduce_apart", "Tensor[] outs, int arguments, ", _kernels("reduce_apart", _compute_apart))
torch.library.register_fake("dynreduce::reduce", describe, lib=operators)
torch.library.register_fake(
    "dynreduce::reduce_apart", lambda outs, arguments, *given: describe(*given), lib=operators
)
