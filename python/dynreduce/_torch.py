"""PyTorch: a short way for plain tensors, and an operator for whatever must see the call."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch.autograd import forward_ad

from . import _native
from ._library import Library
from ._problem import packed_strides, result_types
from ._request import Arguments, Request, quick_request_of, request_of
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


class Torch(Library):
    array_type = torch.Tensor

    def view(self, array: Any) -> _native.View:
        return _native.View(torch.utils.dlpack.to_dlpack(array.detach()))

    def allocator(self, beside: Layout, shape: tuple[int, ...], dtype: str) -> Callable[[], Any]:
        device = torch.device("cpu") if beside[0] == "cpu" else torch.device("cuda", beside[1])
        # It reads its arguments half a microsecond sooner than torch.empty does.
        return functools.partial(
            torch.empty_strided,
            shape,
            packed_strides(shape),
            dtype=_torch_type(dtype),
            device=device,
        )

    def stream(self, layout: Layout) -> int:
        return 0 if layout[0] == "cpu" else int(torch.cuda.current_stream(layout[1]).cuda_stream)


def _quickest_library() -> Torch:
    library = Torch()
    # Before PyTorch 2.10 there are no such functions, and the methods above serve.
    with contextlib.suppress(BufferError):
        exchange = _native.Exchange(getattr(torch.Tensor, "__dlpack_c_exchange_api__", None))
        vars(library).update(view=exchange.view, run=exchange.run)
    return library


TORCH = _quickest_library()


def reduce_tensor(x: Any, arguments: Arguments, out: Any) -> Any:
    if (
        _is_compiling()
        or type(x) not in _PLAIN_TYPES
        or _dispatch_modes()
        or _is_tracing()
        or _is_transforming()
        or forward_ad._current_level >= 0
        or x.is_meta
        or x.is_neg()
    ):
        return _through_operator(x, request_of(arguments), out)
    if x.requires_grad and torch.is_grad_enabled():
        _refuse_gradient(x, quick_request_of(arguments))
    if out is None:
        return TORCH.reduce(x, arguments, None)

    request = quick_request_of(arguments)
    tensors = _tensors_of(request, out)
    for tensor in tensors:
        if type(tensor) not in _PLAIN_TYPES or tensor.is_neg():
            return _through_operator(x, request, out)
    result = TORCH.reduce_into(x, request, tensors)
    for tensor in tensors:
        # So that autograd notices if it had saved the old values.
        if not tensor.is_inference():
            torch.autograd.graph.increment_version(tensor)
    return result


def _needs_gradient(tensor: Any) -> bool:
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None


def _refuse_gradient(x: Any, request: Request) -> None:
    for operation in request.operations:
        if operation not in _WITHOUT_GRADIENT and _needs_gradient(x):
            raise ValueError(
                f"x requires a gradient, and dynreduce has none for {operation}; "
                "call it under torch.no_grad(), or pass x.detach()"
            )


def _tensors_of(request: Request, out: Any) -> list[Any]:
    tensors = TORCH.arrays_of(request, out)
    for tensor in tensors:
        if _needs_gradient(tensor):
            raise ValueError(
                "out requires a gradient, which dynreduce does not compute; "
                "call it under torch.no_grad(), or pass out.detach()"
            )
    return tensors


def _through_operator(x: Any, request: Request, out: Any) -> Any:
    _refuse_gradient(x, request)
    if out is None:
        return request.nested(_call_operator(x, request, request.types))
    tensors = _tensors_of(request, out)
    types = request.types_for([type_named(tensor.dtype) for tensor in tensors])
    results = _call_operator(x, request, types)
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


def _call_operator(x: Any, request: Request, types: Sequence[str | None]) -> Any:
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
    )


def _operator_arguments(
    ops: list[str], axes: list[int] | None, keepdims: bool, types: list[str], *others: Any
) -> Arguments:
    dtypes = tuple([None if dtype == "default" else dtype for dtype in types])
    return (tuple(ops), None if axes is None else tuple(axes), keepdims, dtypes, *others)


def _compute(x: Any, *given: Any) -> list[Any]:
    results = TORCH.reduce(x, _operator_arguments(*given), None)
    return [each for result in results for each in (result if type(result) is tuple else (result,))]


def _describe(x: Any, *given: Any) -> list[Any]:
    request = request_of(_operator_arguments(*given))
    # The lengths may be symbols, and the types do not depend on them.
    types = result_types(request, ("cpu", 0, type_named(x.dtype), (1,) * x.ndim, ()))
    shape = request.result_shape(x.shape)
    return [x.new_empty(shape, dtype=_torch_type(dtype)) for dtype in types]


def _torch_type(dtype: str) -> Any:
    return getattr(torch, LONG_NAMES[dtype])


_operator = torch.library.custom_op(
    "dynreduce::reduce",
    _compute,
    mutates_args=(),
    schema="(Tensor x, str[] ops, int[]? axes, bool keepdims, str[] types, str nan, str ties, "
    "float correction, bool indices, bool reproducible) -> Tensor[]",
)
_operator.register_fake(_describe)
