"""The way of one call, and what it needs from an array library."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _native
from ._engines import engine_on
from ._layout import Layout
from ._operation import parameter_values
from ._problem import problem_into, problem_of, result_types
from ._request import Arguments, NamedArguments, Request, key_of, request_of_key
from ._types import SHORT_NAMES

REMEMBERED_PLANS = 1024


class Call(NamedTuple):
    """What calls with the same arguments and layouts share. native/repeats.cpp reads it too."""

    plan: _native.Plan
    allocate_workspace: Callable[[], Any] | None
    # One for each array of the result, unless the caller brings those.
    allocators: list[Callable[[], Any]]
    # Arranges the arrays, unless the result is simply the one array.
    nested: Callable[[list[Any]], Any] | None


class Library(ABC):
    """An array library. A subclass says how to see, make and order its arrays."""

    # The type whose instances `out` may hold.
    array_type: type
    # Whether a result of no axes is returned as its one element.
    has_scalars = False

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

    def takes_axis_of_scalar(self, arguments: Arguments) -> bool:
        """Whether the library's own functions would let an array of no axes have this axis."""
        return False

    def run(
        self, plan: _native.Plan, source: _native.View, results: list[Any], workspace: Any
    ) -> None:
        views = [self.view(result) for result in results]
        scratch = None if workspace is None else self.view(workspace)
        plan.run(source, views, scratch, self.stream(source.layout))

    def remember(self, x: Any, arguments: Arguments, out: Any, call: Call) -> None:  # noqa: B027
        """Told of a call that succeeded, for a library that has a quicker way to repeat it."""

    def reduce(self, x: Any, arguments: Arguments, out: Any) -> Any:
        source = self.view_of("x", x)
        if not source.layout.lengths and self.takes_axis_of_scalar(arguments):
            arguments = NamedArguments(*arguments)._replace(axis=None)
        key = key_of(arguments)
        if out is None:
            call = _prepared(self, source.layout, key, None)
            results = [allocate() for allocate in call.allocators]
        else:
            results = self.arrays_of(request_of_key(key), out)
            call = _prepared(self, source.layout, key, tuple(map(self.layout_of_out, results)))
        plan = call.plan
        if key is not arguments:
            plan = plan.with_parameters(parameter_values(NamedArguments(*arguments).op))
        self.run(plan, source, results, call.allocate_workspace and call.allocate_workspace())
        if key is arguments:
            self.remember(x, arguments, out, call)
        return call.nested(results) if call.nested else results[0]

    def layout_of_out(self, array: Any) -> Layout:
        view = self.view_of("out", array)
        if not view.writable:
            raise ValueError("out is read-only; it must be writable")
        return view.layout

    def view_of(self, name: str, array: Any) -> _native.View:
        try:
            return self.view(array)
        # DLPack prescribes the first, and PyTorch raises the second.
        except (BufferError, RuntimeError) as error:
            raise refusal(name, array, error) from error

    def arrays_of(self, request: Request, out: Any) -> list[Any]:
        arrays = request.flattened(out)
        for array in arrays:
            if not isinstance(array, self.array_type):
                raise TypeError(
                    f"out is a {name_of(type(array))}; for this x it must be a "
                    f"{name_of(self.array_type)}"
                )
        return arrays


@functools.lru_cache(REMEMBERED_PLANS)
def _prepared(
    library: Library, layout: Layout, key: Arguments, outs: tuple[Layout, ...] | None
) -> Call:
    request = request_of_key(key)
    nested = request.nested if request.several or request.indices else None
    if outs is None:
        types = [library.default_type(dtype) for dtype in result_types(request, layout)]
        shape = request.result_shape(layout.lengths)
        allocators = [library.allocator(layout, shape, dtype) for dtype in types]
        problem = problem_of(request, layout, types)
        if library.has_scalars and not shape:
            nested = functools.partial(nested_scalars, request)
    else:
        allocators, problem = [], problem_into(request, layout, outs)
    plan = _native.Plan(engine_on(*layout.place), problem)
    size = plan.workspace_bytes
    return Call(
        plan,
        library.allocator(layout, (size,), "u8") if size else None,
        allocators,
        nested,
    )


def nested_scalars(request: Request, arrays: list[Any]) -> Any:
    return request.nested([array[()] for array in arrays])


def name_of(kind: type) -> str:
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")


def refusal(name: str, array: Any, error: Exception) -> TypeError:
    reason = str(error).partition("\n")[0].rstrip(".")
    return TypeError(
        f"{name}, a {name_of(type(array))} of {getattr(array, 'dtype', 'unknown type')}, cannot be "
        f"used: {reason}; it must be a dense array on one device, of {', '.join(SHORT_NAMES)}"
    )
