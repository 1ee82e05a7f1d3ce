"""CuPy: its current stream and its memory pool."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import cupy

from . import _native
from ._layout import Layout, Order
from ._library import Library
from ._numpy import DLPACK_VERSION, exportable
from ._operands import Operands
from ._request import Arguments
from ._types import numpy_type

_UNORDERED = -1


class CuPy(Library):
    array_type = cupy.ndarray

    def view(self, array: Any) -> _native.View:
        array, dtype = exportable(array)
        try:
            capsule = array.__dlpack__(stream=_UNORDERED, max_version=DLPACK_VERSION)
        except TypeError:
            capsule = array.__dlpack__(stream=_UNORDERED)
        # CuPy before 13.4 exports all managed memory as that of device 0.
        return _native.View(capsule, dtype, array.data.device_id)

    def allocator(
        self, beside: Layout, shape: tuple[int, ...], dtype: str, order: Order = ()
    ) -> Callable[[], Any]:
        element = numpy_type(dtype)
        in_memory = tuple([shape[axis] for axis in order])
        places = [order.index(axis) for axis in range(len(order))]

        # CuPy allocates no 8-bit float, but it views bytes as one.
        stored = cupy.uint8 if dtype.startswith("f8") else element

        def allocate() -> Any:
            with cupy.cuda.Device(beside.device):
                array = cupy.empty(in_memory if order else shape, stored)
            if stored is not element:
                array = array.view(element)
            return array.transpose(places) if order else array

        return allocate

    def converted(self, array: Any, dtype: str) -> Any:
        with array.device:
            return array.astype(numpy_type(dtype))

    def stream(self, layout: Layout) -> int:
        return int(cupy.cuda.get_current_stream(layout.device).ptr)

    def run(
        self, plan: _native.Plan, sources: list[_native.View], results: list[Any], workspace: Any
    ) -> None:
        super().run(plan, sources, results, workspace)
        stream = cupy.cuda.get_current_stream(sources[0].layout.device)
        # CuPy's pool knows nothing of graphs, and would hand out memory that a replay writes to.
        # A graph is of use only while its results live, so the workspace lives as long.
        if workspace is not None and stream.ptr and _is_capturing(stream):
            owner = results[0] if results[0].base is None else results[0].base
            weakref.finalize(owner, lambda _: None, workspace)


def _is_capturing(stream: Any) -> bool:
    try:
        return bool(stream.is_capturing())
    except RuntimeError as error:
        # CuPy before 14 captures nothing on ROCm, and refuses the question there.
        if "not supported" in str(error):
            return False
        raise


_CUPY = CuPy()


def reduce_cupy_array(x: Any, arguments: Arguments, out: Any, operands: Operands) -> Any:
    """x may be a list."""
    reduce = _CUPY.reduce if isinstance(x, cupy.ndarray) else _CUPY.reduce_list
    return reduce(x, arguments, out, operands)
