"""PyTorch's plain tensors: their memory, allocator and stream, and which need a gradient."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from . import _native
from ._layout import Layout, Order, Place, packed_strides
from ._library import REMEMBERED_PLANS, Call, Library
from ._operands import Operands, PlainOperands
from ._operation import Operation
from ._request import Arguments, Request, has_plain_axis, key_of, request_of_key
from ._types import LONG_NAMES, operations_that_give

_WITHOUT_GRADIENT = operations_that_give("index", "truth", "count")
PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
# PyTorch lets a tensor of no axes pass for one of length 1.
AXES_OF_SCALAR = ((0,), (-1,))

# Inductor's ways to the allocators, which take half the time of torch.empty.
_empty_on_cpu = getattr(torch._C._dynamo.guards, "_empty_strided_cpu", None)
_empty_on_current_gpu = getattr(torch._C._dynamo.guards, "_empty_strided_cuda", None)


def strided_allocator(
    place: Place, shape: tuple[int, ...], strides: tuple[int, ...], dtype: str
) -> Callable[[], Any]:
    (backend, number), element = place, torch_type(dtype)
    device = torch_device(backend, number)
    plain = functools.partial(torch.empty_strided, shape, strides, dtype=element, device=device)
    empty = _empty_on_cpu if backend == "cpu" else _empty_on_current_gpu
    if empty is None:
        return plain
    quick = functools.partial(empty, shape, strides, element)
    if backend == "cpu" or torch.cuda.device_count() == 1:
        return quick
    return functools.partial(allocate_on_gpu, number, quick, plain)


def allocate_on_gpu(number: int, quick: Callable[[], Any], plain: Callable[[], Any]) -> Any:
    return quick() if torch._C._cuda_getDevice() == number else plain()


class Torch(Library):
    array_type = torch.Tensor

    def view(self, array: Any) -> _native.View:
        return _native.View(torch.utils.dlpack.to_dlpack(array.detach()))

    def view_of(self, name: str, array: Any) -> _native.View:
        view = super().view_of(name, array)
        if view.lies_in_storage_of(array):
            return view
        if array._is_zerotensor():
            raise ValueError(
                f"{name} is one of autograd's zero tensors, which have no memory; pass its clone()"
            )
        raise ValueError(
            f"{name}, of shape {tuple(array.shape)}, reaches beyond its storage of "
            f"{array.untyped_storage().nbytes()} bytes, which was freed or shrunk; "
            "it must have memory for all its elements"
        )

    def takes_axis_of_scalar(self, arguments: Arguments) -> bool:
        return request_of_key(key_of(arguments)).axes in AXES_OF_SCALAR

    def allocator(
        self, beside: Layout, shape: tuple[int, ...], dtype: str, order: Order = ()
    ) -> Callable[[], Any]:
        return strided_allocator(beside.place, shape, packed_strides(shape, order), dtype)

    def converted(self, array: Any, dtype: str) -> Any:
        return array.to(torch_type(dtype))

    def view_of_list(self, arrays: Sequence[Any]) -> _native.View:
        return self.view_of_plain_list(arrays, False) or super().view_of_list(arrays)

    def view_of_plain_list(
        self, tensors: Sequence[Any], refuses_gradients: bool
    ) -> _native.View | None:
        """A quick way for the usual list, as native/list_view.hpp describes it."""
        return None

    def stream(self, layout: Layout) -> int:
        return (
            0
            if layout.backend == "cpu"
            else int(torch.cuda.current_stream(layout.device).cuda_stream)
        )


class ExchangingTorch(Torch):
    """From 2.10 on, PyTorch has DLPack's C functions, with which a repeated call skips Python."""

    def __init__(self) -> None:
        self.exchange = _native.Exchange(getattr(torch.Tensor, "__dlpack_c_exchange_api__", None))
        # A program may import us under a mode, in which a new tensor would not be a plain one.
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            self.tensors = _native.Tensors(torch.empty(0))
        self.lists = _native.TensorLists(self.exchange, self.tensors, *PLAIN_TYPES)
        self.repeats = _native.Repeats(self.exchange, self.tensors, REMEMBERED_PLANS, Operation)

    def view(self, array: Any) -> _native.View:
        return self.exchange.view(array)

    def view_of_plain_list(
        self, tensors: Sequence[Any], refuses_gradients: bool
    ) -> _native.View | None:
        return self.lists.view(tensors, refuses_gradients)

    def run(
        self, plan: _native.Plan, sources: list[_native.View], results: list[Any], workspace: Any
    ) -> None:
        self.exchange.run(plan, sources, results, workspace)

    def remember(
        self, x: Any, arguments: Arguments, out: Any, operands: Operands, call: Call
    ) -> None:
        if not isinstance(out, (tuple, list)) and has_plain_axis(arguments):
            self.repeats.remember(x, arguments, out, operands, call)


def _quickest_library() -> tuple[Torch, Callable[[Any, Arguments, Any, PlainOperands], Any]]:
    try:
        library = ExchangingTorch()
    except BufferError:
        return Torch(), lambda x, arguments, out, operands: None
    return library, library.repeats.run


TORCH, repeat = _quickest_library()


def is_plain(tensor: Any) -> bool:
    return type(tensor) in PLAIN_TYPES and not tensor.is_neg()


def lacks_memory(x: Any) -> bool:
    """By design. PyTorch hands an operator real zeros in place of autograd's stand-in for them."""
    return bool(x.is_meta or x._is_zerotensor())


def needs_gradient(tensor: Any) -> bool:
    return bool(tensor.requires_grad and torch.is_grad_enabled())


def has_tangent(tensor: Any) -> bool:
    """Within torch.func's transforms, this sees only the innermost."""
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None


def has_derivative(operations: Sequence[str]) -> bool:
    """Indices, counts and truths have none."""
    return any([operation not in _WITHOUT_GRADIENT for operation in operations])


def refuse_gradient(name: str, tensor: Any, case: str) -> None:
    if needs_gradient(tensor) or has_tangent(tensor):
        raise ValueError(
            f"{name} requires a gradient, and dynreduce has none {case}; "
            f"pass {name}.detach(), or in reverse mode call it under torch.no_grad()"
        )


def refuse_nested(name: str, tensor: Any) -> None:
    if tensor.is_nested:
        raise TypeError(
            f"{name} is a nested tensor; pass its values() with offsets=its offsets(), or as a "
            "list its unbind()"
        )


def tensors_of(request: Request, out: Any) -> list[Any]:
    tensors = TORCH.arrays_of(request, out)
    for tensor in tensors:
        refuse_gradient("out", tensor, "for a call with out")
    return tensors


def torch_device(backend: str, number: int) -> Any:
    return torch.device("cpu") if backend == "cpu" else torch.device("cuda", number)


def torch_type(dtype: str) -> Any:
    return getattr(torch, LONG_NAMES[dtype])
