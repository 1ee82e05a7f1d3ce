"""PyTorch: a short way for plain tensors, and an operator for whatever must see the call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.autograd import forward_ad

from . import _native
from ._library import REMEMBERED_PLANS, Call, Library
from ._numpy import NUMPY
from ._operation import packed, parameter_values, unpacked
from ._problem import packed_strides, result_types
from ._request import Arguments, Request, key_of, request_of, request_of_key
from ._types import LONG_NAMES, type_named

if TYPE_CHECKING:
    from ._native import Layout

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_WITHOUT_GRADIENT = ("argmin", "argmax", "all", "any", "count_nonzero")

# Looked up once, since every call asks them.
_is_compiling = torch.compiler.is_dynamo_compiling
_dispatch_modes = torch._C._len_torch_dispatch_stack
_is_tracing = torch._C._is_tracing
_is_transforming = torch._C._are_functorch_transforms_active
# Inductor's way to the caching allocator, which takes half the time of torch.empty.
_empty_on_current_gpu = getattr(torch._C._dynamo.guards, "_empty_strided_cuda", None)


class Torch(Library):
    array_type = torch.Tensor

    def view(self, array: Any) -> _native.View:
        return _native.View(torch.utils.dlpack.to_dlpack(array.detach()))

    def allocator(self, beside: Layout, shape: tuple[int, ...], dtype: str) -> Callable[[], Any]:
        element, strides = torch_type(dtype), packed_strides(shape)
        device = torch_device(*beside[:2])
        plain = functools.partial(torch.empty_strided, shape, strides, dtype=element, device=device)
        if beside[0] == "cpu" or _empty_on_current_gpu is None:
            return plain
        quick = functools.partial(_empty_on_current_gpu, shape, strides, element)
        if torch.cuda.device_count() == 1:
            return quick
        return lambda: quick() if torch._C._cuda_getDevice() == beside[1] else plain()

    def stream(self, layout: Layout) -> int:
        return 0 if layout[0] == "cpu" else int(torch.cuda.current_stream(layout[1]).cuda_stream)


class ExchangingTorch(Torch):
    """From 2.10 on, PyTorch has DLPack's C functions, with which a repeated call skips Python."""

    def __init__(self) -> None:
        self._exchange = _native.Exchange(getattr(torch.Tensor, "__dlpack_c_exchange_api__", None))
        self.repeats = _native.Repeats(self._exchange, REMEMBERED_PLANS)

    def view(self, array: Any) -> _native.View:
        return self._exchange.view(array)

    def run(
        self, plan: _native.Plan, source: _native.View, results: list[Any], workspace: Any
    ) -> None:
        self._exchange.run(plan, source, results, workspace)

    def remember(self, x: Any, arguments: Arguments, out: Any, call: Call) -> None:
        if out is None or call.nested is None:
            self.repeats.remember(x, arguments, out, call)


def _quickest_library() -> tuple[Torch, Callable[[Any, Arguments, Any], Any]]:
    try:
        library = ExchangingTorch()
    except BufferError:
        return Torch(), lambda x, arguments, out: None
    return library, library.repeats.run


TORCH, _repeat = _quickest_library()


def reduce_tensor(x: Any, arguments: Arguments, out: Any) -> Any:
    if (
        _is_compiling()
        or type(x) not in _PLAIN_TYPES
        or _dispatch_modes()
        or _is_tracing()
        or _is_transforming()
        or forward_ad._current_level >= 0
        or x.is_neg()
    ):
        # torch.compile shows NumPy's arrays with the attributes of tensors.
        if isinstance(x, np.ndarray):
            return torch.compiler.disable(NUMPY.reduce)(x, arguments, out)
        return _through_operator(x, arguments, out)
    if x.requires_grad and torch.is_grad_enabled():
        refuse_gradient(x, request_of_key(key_of(arguments)))
    if out is not None:
        return _reduce_into(x, arguments, out)
    result = _repeat(x, arguments, None)
    if result is not None:
        return result
    if x.is_meta:
        return _through_operator(x, arguments, None)
    return TORCH.reduce(x, arguments, None)


def _reduce_into(x: Any, arguments: Arguments, out: Any) -> Any:
    if _is_plain(out) and not _needs_gradient(out) and _repeat(x, arguments, out) is not None:
        _mark_written(out)
        return out
    request = request_of_key(key_of(arguments))
    tensors = tensors_of(request, out)
    if x.is_meta or not all(map(_is_plain, tensors)):
        return _through_operator(x, arguments, out)
    result = TORCH.reduce(x, arguments, out)
    for tensor in tensors:
        _mark_written(tensor)
    return result


def _is_plain(tensor: Any) -> bool:
    return type(tensor) in _PLAIN_TYPES and not tensor.is_neg()


def _mark_written(tensor: Any) -> None:
    """So that autograd notices if it had saved the old values."""
    if not tensor.is_inference():
        torch.autograd.graph.increment_version(tensor)


def _needs_gradient(tensor: Any) -> bool:
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None


def refuse_gradient(x: Any, request: Request) -> None:
    for operation in request.operations:
        if operation not in _WITHOUT_GRADIENT and _needs_gradient(x):
            raise ValueError(
                f"x requires a gradient, and dynreduce has none for {operation}; "
                "call it under torch.no_grad(), or pass x.detach()"
            )


def tensors_of(request: Request, out: Any) -> list[Any]:
    tensors = TORCH.arrays_of(request, out)
    for tensor in tensors:
        if _needs_gradient(tensor):
            raise ValueError(
                "out requires a gradient, which dynreduce does not compute; "
                "call it under torch.no_grad(), or pass out.detach()"
            )
    return tensors


def _through_operator(x: Any, arguments: Arguments, out: Any) -> Any:
    request, values = request_of(arguments), parameter_values(arguments[0])
    refuse_gradient(x, request)
    # Autograd would ask the operator for a gradient even where none can flow.
    if x.requires_grad and all(name in _WITHOUT_GRADIENT for name in request.operations):
        x = x.detach()
    if out is None:
        return request.nested(_call_operator(x, request, values, request.types))
    tensors = tensors_of(request, out)
    types = request.types_for([type_named(tensor.dtype) for tensor in tensors])
    results = _call_operator(x, request, values, types)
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


def _call_operator(
    x: Any, request: Request, values: list[float], types: Sequence[str | None]
) -> Any:
    return torch.ops.dynreduce.reduce(
        x,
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


def _operator_arguments(
    ops: list[str], axes: list[int] | None, keepdims: bool, types: list[str], *others: Any
) -> Arguments:
    dtypes = tuple([None if dtype == "default" else dtype for dtype in types])
    operations = unpacked(ops, *others[-2:])
    return (operations, None if axes is None else tuple(axes), keepdims, dtypes, *others[:-2])


def _compute(x: Any, *given: Any) -> list[Any]:
    arguments = _operator_arguments(*given)
    results = _repeat(x, arguments, None) or TORCH.reduce(x, arguments, None)
    return [each for result in results for each in (result if type(result) is tuple else (result,))]


def _describe(x: Any, *given: Any) -> list[Any]:
    # The parameters' values may be symbols too.
    request = request_of(_operator_arguments(*given[:-1], [0] * len(given[-1])))
    # The lengths may be symbols, and the types do not depend on them.
    types = result_types(request, ("cpu", 0, type_named(x.dtype), (1,) * x.ndim, ()))
    shape = request.result_shape(x.shape)
    return [x.new_empty(shape, dtype=torch_type(dtype)) for dtype in types]


def torch_device(backend: str, number: int) -> Any:
    return torch.device("cpu") if backend == "cpu" else torch.device("cuda", number)


def torch_type(dtype: str) -> Any:
    return getattr(torch, LONG_NAMES[dtype])


_operator = torch.library.custom_op(
    "dynreduce::reduce",
    _compute,
    mutates_args=(),
    schema="(Tensor x, str[] ops, int[]? axes, bool keepdims, str[] types, str nan, str ties, "
    "float correction, bool indices, bool reproducible, str[] code, Scalar[] parameters) "
    "-> Tensor[]",
)
_operator.register_fake(_describe)
