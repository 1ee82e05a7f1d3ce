"""The way of one call, and what it needs from an array library."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _native
from ._engines import engine_on
from ._problem import problem_into, problem_of, result_types
from ._request import Arguments, Request, quick_request_of, request_of
from ._types import SHORT_NAMES

if TYPE_CHECKING:
    from ._native import Layout

REMEMBERED_PLANS = 1024

# DLPack prescribes the first, and PyTorch raises the second.
_EXPORT_ERRORS = (BufferError, RuntimeError)


class Library(ABC):
    """An array library. A subclass says how to see, make and order its arrays."""

    # The type whose instances `out` may hold.
    array_type: type

    @abstractmethod
    def view(self, array: Any) -> _native.View:
        """The array's memory, with no copy."""

    @abstractmethod
    def allocator(self, beside: Layout, shape: tuple[int, ...], dtype: str) -> Callable[[], Any]:
        """What makes packed arrays on the device of `beside`."""

    def stream(self, layout: Layout) -> int:
        return 0

    def default_type(self, dtype: str) -> str:
        """The type for a result that the engine would give as `dtype`."""
        return dtype

    def run(self, plan: _native.Plan, source: _native.View, results: list[Any]) -> Any:
        """Returns the workspace, which must last as long as the library's allocator needs."""
        size = plan.workspace_bytes
        workspace = self.allocator(source.layout, (size,), "u8")() if size else None
        views = [self.view(result) for result in results]
        plan.run(source, views, self.view(workspace) if size else None, self.stream(source.layout))
        return workspace

    def reduce(self, x: Any, arguments: Arguments, out: Any) -> Any:
        if out is not None:
            request = quick_request_of(arguments)
            return self.reduce_into(x, request, self.arrays_of(request, out))
        try:
            source = self.view(x)
        except _EXPORT_ERRORS as error:
            raise _refusal("x", x, error) from error
        try:
            call = _prepared(self, source.layout, arguments)
        except TypeError:
            call = None
        # An argument may be bad, which request_of explains, or a list, which cannot be a key.
        plan, allocators, nested = call or _prepared(
            self, source.layout, request_of(arguments).arguments()
        )
        if nested is None:
            result = allocators[0]()
            self.run(plan, source, [result])
            return result
        results = [allocate() for allocate in allocators]
        self.run(plan, source, results)
        return nested(results)

    def reduce_into(self, x: Any, request: Request, results: list[Any]) -> Any:
        source = self._view_of("x", x)
        layouts = []
        for result in results:
            view = self._view_of("out", result)
            if not view.writable:
                raise ValueError("out is read-only; it must be writable")
            layouts.append(view.layout)
        self.run(_prepared_into(source.layout, request, tuple(layouts)), source, results)
        return request.nested(results)

    def _view_of(self, name: str, array: Any) -> _native.View:
        try:
            return self.view(array)
        except _EXPORT_ERRORS as error:
            raise _refusal(name, array, error) from error

    def arrays_of(self, request: Request, out: Any) -> list[Any]:
        arrays = request.flattened(out)
        for array in arrays:
            if not isinstance(array, self.array_type):
                raise TypeError(
                    f"out is a {name_of(type(array))}; for this x it must be a "
                    f"{name_of(self.array_type)}"
                )
        return arrays


# The plan, what makes each array of the result, and what arranges these unless there is only one.
_Call = tuple[_native.Plan, list[Callable[[], Any]], Callable[[list[Any]], Any] | None]


@functools.lru_cache(REMEMBERED_PLANS)
def _prepared(library: Library, layout: Layout, arguments: Arguments) -> _Call:
    request = request_of(arguments)
    types = [library.default_type(dtype) for dtype in result_types(request, layout)]
    shape = request.result_shape(layout[3])
    allocators = [library.allocator(layout, shape, dtype) for dtype in types]
    plan = _native.Plan(engine_on(*layout[:2]), problem_of(request, layout, types))
    return plan, allocators, request.nested if request.several or request.indices else None


@functools.lru_cache(REMEMBERED_PLANS)
def _prepared_into(layout: Layout, request: Request, outs: tuple[Layout, ...]) -> _native.Plan:
    return _native.Plan(engine_on(*layout[:2]), problem_into(request, layout, outs))


def name_of(kind: type) -> str:
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")


def _refusal(name: str, array: Any, error: Exception) -> TypeError:
    reason = str(error).partition("\n")[0].rstrip(".")
    return TypeError(
        f"{name}, a {name_of(type(array))} of {getattr(array, 'dtype', 'unknown type')}, cannot be "
        f"used: {reason}; it must be a dense array on one device, of {', '.join(SHORT_NAMES)}"
    )
