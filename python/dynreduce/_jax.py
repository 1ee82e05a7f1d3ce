"""JAX, outside its transformations. It has no current stream, so a call waits for its kernels."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from . import _native
from ._engines import engine_on
from ._layout import Layout, Order
from ._library import Library
from ._operands import Operands, refuse_other_device
from ._request import Arguments, request_of
from ._types import numpy_type

_WITHOUT_X64 = {"f64": "f32", "i64": "i32", "u64": "u32"}
_LARGEST_COPIED_BYTES = 1 << 18


class Jax(Library):
    """One device, with or without 64-bit types."""

    array_type = jax.Array
    has_orders = False

    def __init__(self, device: Any, x64: bool) -> None:
        self._device = device
        self._x64 = x64
        # A stream that JAX keeps for other libraries. `view` makes it wait for each array.
        on_gpu = device.platform != "cpu"
        self._stream: int | None = device.get_stream_for_external_ready_events() if on_gpu else None

    def view(self, array: Any) -> _native.View:
        return _native.View(array.__dlpack__(stream=self._stream))

    def allocator(
        self, beside: Layout, shape: tuple[int, ...], dtype: str, order: Order = ()
    ) -> Callable[[], Any]:
        element = numpy_type(dtype)
        # JAX compiles `empty` anew for each shape, which takes longer than copying a small array.
        if self._stream is None or math.prod(shape) * element.itemsize <= _LARGEST_COPIED_BYTES:
            return lambda: jax.device_put(np.empty(shape, element), self._device)
        return functools.partial(jax.numpy.empty, shape, element, device=self._device)

    def converted(self, array: Any, dtype: str) -> Any:
        return array.astype(numpy_type(dtype))

    def view_in_list(self, name: str, array: Any) -> _native.View:
        if isinstance(array, jax.Array) and (device := _device_of(name, array)) != self._device:
            raise ValueError(
                f"x[0] is on {self._device}, and {name} is on {device}; they must be on one device"
            )
        return super().view_in_list(name, array)

    def stream(self, layout: Layout) -> int:
        return self._stream or 0

    def default_type(self, dtype: str) -> str:
        return dtype if self._x64 else _WITHOUT_X64.get(dtype, dtype)

    def run(
        self, plan: _native.Plan, sources: list[_native.View], results: list[Any], workspace: Any
    ) -> None:
        super().run(plan, sources, results, workspace)
        # JAX hands out several such streams in turn, so it cannot be asked to wait for this one.
        if self._stream is not None:
            engine_on(*sources[0].layout.place).synchronize(self._stream)


_library_on = functools.cache(Jax)


def _device_of(name: str, array: Any) -> Any:
    if isinstance(array, jax.core.Tracer):
        raise TypeError(f"{name} is being traced; call dynreduce outside jax.jit, grad and vmap")
    device, *others = array.devices()
    if others:
        raise ValueError(f"{name} is spread over {len(others) + 1} devices; it must be on one")
    if device.platform != "cpu" and array.sharding.memory_kind != "device":
        raise ValueError(
            f"{name} is in {array.sharding.memory_kind} memory; it must be in device memory"
        )
    return device


def reduce_jax_array(x: Any, arguments: Arguments, out: Any, operands: Operands) -> Any:
    """x may be a list."""
    is_list = isinstance(x, (list, tuple))
    device = _device_of("x[0]", x[0]) if is_list else _device_of("x", x)
    if out is not None:
        raise TypeError("JAX arrays are immutable, so out must be None")
    for operand in operands:
        if isinstance(operand.array, jax.Array) and not is_list:
            own = (operand.array.shape, _device_of(operand.label, operand.array))
            refuse_other_device((x.shape, device), operand.label, own)
    x64 = bool(jax.config.jax_enable_x64)
    if not x64:
        for dtype in request_of(arguments).types:
            if dtype in _WITHOUT_X64:
                raise TypeError(f"dtype is {dtype}, which JAX has only with jax_enable_x64")
    # A traced function may reduce a constant.
    with jax.ensure_compile_time_eval():
        library = _library_on(device, x64)
        return (library.reduce_list if is_list else library.reduce)(x, arguments, None, operands)
