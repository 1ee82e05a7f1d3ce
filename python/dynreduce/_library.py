"""The way of one call, and what it needs from an array library."""

from __future__ import annotations

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _native
from ._engines import engine_on
from ._layout import Layout, Order
from ._lists import check_list_call, joined, refuse_mixture, types_in
from ._operands import Operand, Operands
from ._operation import parameter_values, split_values
from ._problem import (
    follow_input_order,
    problem_into,
    problem_of,
    result_shape,
    result_types,
    types_in_text,
)
from ._request import Arguments, NamedArguments, Request, key_of, request_of_key
from ._segments import POSITION_TYPES, check_positions
from ._transform_problem import NewArray, transform_problem
from ._types import SHORT_NAMES

REMEMBERED_PLANS = 1024
# With so few elements on the CPU, releasing the GIL is not worth its cost.
BRIEF_ELEMENTS = 16_000


class Call(NamedTuple):
    """What calls with the same arguments and layouts share. native/repeats.cpp reads it too."""

    plan: _native.Plan
    allocate_workspace: Callable[[], Any] | None
    # One for each array of the result, after those that the caller brings.
    allocators: list[Callable[[], Any]]
    # Arranges the arrays, unless the result is simply the one array.
    nested: Callable[[list[Any]], Any] | None
    # Turns the values of the parameters into the arguments of Plan.with_parameters.
    split_values: Callable[[list[float]], tuple[list[float], list[int]]]
    # Whether the whole result is the one element of the one array.
    gives_scalar: bool = False
    is_brief: bool = False


class Library(ABC):
    """An array library. A subclass says how to see, make and order its arrays."""

    # The type whose instances `out` may hold.
    array_type: type
    # Whether a result of no axes is returned as its one element.
    has_scalars = False
    # Whether a new array's axes can lie in any order.
    has_orders = True
    # Whether the axes that a reduction keeps lie in the same order in its result.
    keeps_order = False

    @abstractmethod
    def view(self, array: Any) -> _native.View:
        """The array's memory, with no copy."""

    @abstractmethod
    def allocator(
        self, beside: Layout, shape: tuple[int, ...], dtype: str, order: Order = ()
    ) -> Callable[[], Any]:
        """What makes packed arrays on the device of `beside`."""

    @abstractmethod
    def converted(self, array: Any, dtype: str) -> Any:
        """A copy of an array of integers."""

    def view_in_list(self, name: str, array: Any) -> _native.View:
        if not isinstance(array, self.array_type):
            raise stranger_in_list(name, array, self.array_type)
        return self.view_of(name, array)

    def view_of_list(self, arrays: Sequence[Any]) -> _native.View:
        return joined([self.view_in_list(f"x[{i}]", array) for i, array in enumerate(arrays)])

    def stream(self, layout: Layout) -> int:
        return 0

    def default_type(self, dtype: str) -> str:
        """The type for a result that the engine would give as `dtype`."""
        return dtype

    def takes_axis_of_scalar(self, arguments: Arguments) -> bool:
        """Whether the library's own functions would let an array of no axes have this axis."""
        return False

    def run(
        self, plan: _native.Plan, sources: list[_native.View], results: list[Any], workspace: Any
    ) -> None:
        """`sources` has x, and then each operand."""
        views = [self.view(result) for result in results]
        scratch = None if workspace is None else self.view(workspace)
        plan.run(sources, views, scratch, self.stream(sources[0].layout))

    def remember(  # noqa: B027
        self, x: Any, arguments: Arguments, out: Any, operands: Operands, call: Call
    ) -> None:
        """Told of a call that succeeded, for a library that has a quicker way to repeat it."""

    def reduce(self, x: Any, arguments: Arguments, out: Any, operands: Operands = ()) -> Any:
        """x may be the view of a list."""
        is_repeatable = type(x) is not _native.View
        sources = [self.view_of("x", x) if is_repeatable else x]
        layout, described = sources[0].layout, operands
        if operands:
            sources += [self.view_of_operand(operand, layout) for operand in operands]
            if operands[-1].is_positions and self._convert_positions(operands, sources):
                is_repeatable = False
            described = tuple(
                [each.holding(sources[i].layout) for i, each in enumerate(operands, 1)]
            )
        if (
            not layout.lengths
            and not any(operand.array.lengths for operand in described)
            and self.takes_axis_of_scalar(arguments)
        ):
            arguments = NamedArguments(*arguments)._replace(axis=None)
        key = key_of(arguments)
        if out is None:
            call = _prepared(self, layout, described, key, None)
            results = [allocate() for allocate in call.allocators]
        else:
            results = self.arrays_of(request_of_key(key), out)
            call = _prepared(self, layout, described, key, tuple(map(self.layout_of_out, results)))
            results += [allocate() for allocate in call.allocators]
        if key is not arguments:
            values = parameter_values(NamedArguments(*arguments).op)
            call = call._replace(plan=call.plan.with_parameters(*call.split_values(values)))
        self.run(call.plan, sources, results, call.allocate_workspace and call.allocate_workspace())
        if is_repeatable:
            self.remember(x, arguments, out, operands, call)
        return call.nested(results) if call.nested else results[0]

    def reduce_list(
        self, x: Sequence[Any], arguments: Arguments, out: Any, operands: Operands
    ) -> Any:
        check_list_call(request_of_key(key_of(arguments)), operands)
        return self.reduce(self.view_of_list(x), arguments, out)

    def _convert_positions(self, operands: Operands, sources: list[_native.View]) -> bool:
        """Replaces the views of offsets and positions that kernels cannot read. Were there any?"""
        converted = False
        for number, operand in enumerate(operands, 1):
            if operand.is_positions:
                check_positions(operand.holding(sources[number].layout))
                if sources[number].layout.type not in POSITION_TYPES:
                    copy = self.converted(operand.array, self.default_type("i64"))
                    sources[number], converted = self.view(copy), True
        return converted

    def view_of_operand(self, operand: Operand, x: Layout) -> _native.View:
        # A view is of an array that has been checked already.
        if not isinstance(operand.array, (self.array_type, _native.View)):
            raise stranger(operand, self.array_type, x.lengths)
        return self.view_of(operand.label, operand.array)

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
    library: Library,
    layout: Layout,
    operands: Operands,
    key: Arguments,
    outs: tuple[Layout, ...] | None,
) -> Call:
    request = request_of_key(key)._replace(operands=operands)
    nested = request.nested if request.several or request.indices else None
    if layout.items is not None:
        if outs:
            request = request._replace(types=request.types_for([out.type for out in outs]))
        refuse_mixture(request, types_in(layout))
    if request.transform is not None:
        request, problem, arrays = transform_problem(
            request, layout, outs or (), library.default_type, library.has_orders
        )
        nested = request.nested if len(outs or ()) + len(arrays) > 1 else None
    elif outs is None:
        types = [library.default_type(dtype) for dtype in result_types(request, layout)]
        shape = result_shape(request, layout)
        problem = problem_of(request, layout, types)
        order = follow_input_order(problem, request, layout) if library.keeps_order else ()
        arrays = [NewArray(shape, dtype, order) for dtype in types]
    else:
        arrays, problem = [], problem_into(request, layout, outs)
    has_scalars = library.has_scalars and outs is None and not arrays[0].shape
    gives_scalar = has_scalars and nested is None
    if has_scalars:
        nested = functools.partial(nested_scalars, request)
    plan = _native.Plan(engine_on(*layout.place), problem)
    size = plan.workspace_bytes
    return Call(
        plan,
        library.allocator(layout, (size,), "u8") if size else None,
        [library.allocator(layout, *array) for array in arrays],
        nested,
        functools.partial(split_values, request.codes, types_in_text(request, layout)),
        gives_scalar,
        layout.backend == "cpu" and not operands and math.prod(layout.lengths) <= BRIEF_ELEMENTS,
    )


def nested_scalars(request: Request, arrays: list[Any]) -> Any:
    return request.nested([array[()] for array in arrays])


def arrays_in(result: Any) -> list[Any]:
    """The inverse of `Request.nested`. The scale of quantize may be there twice."""
    if not isinstance(result, (tuple, dict)):
        return [result]
    items = result.values() if isinstance(result, dict) else result
    return list({id(array): array for item in items for array in arrays_in(item)}.values())


def name_of(kind: type) -> str:
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")


def stranger(operand: Operand, array_type: type, x_shape: Sequence[int]) -> TypeError:
    """For an operand that is no array of x's library."""
    shape = getattr(operand.array, "shape", None)
    given = name_of(type(operand.array)) + ("" if shape is None else f" of shape {tuple(shape)}")
    is_number = operand.role == "input" and isinstance(operand.array, (int, float))
    return TypeError(
        f"x is a {name_of(array_type)} of shape {tuple(x_shape)}, and {operand.label} is a "
        f"{given}; all arrays must be of one library and on one device"
        + (", and a number belongs among an Operation's parameters" if is_number else "")
    )


def stranger_in_list(name: str, array: Any, array_type: type) -> TypeError:
    return TypeError(
        f"{name} is a {name_of(type(array))}, in a list of {name_of(array_type)}; all arrays must "
        "be of one library and on one device"
    )


def refusal(name: str, array: Any, error: Exception) -> TypeError:
    reason = str(error).partition("\n")[0].rstrip(".")
    return TypeError(
        f"{name}, a {name_of(type(array))} of {getattr(array, 'dtype', 'unknown type')}, cannot be "
        f"used: {reason}; it must be a dense array on one device, of {', '.join(SHORT_NAMES)}"
    )
