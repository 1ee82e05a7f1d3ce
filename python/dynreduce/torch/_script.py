"""The steps that serve one kind of call. Each is a plan of the engine, on arrays of the call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .. import _native
from .._engines import engine_on
from .._layout import Place, packed_strides
from .._torch import strided_allocator
from ._array import ELEMENT_BYTES, Array, DeclinedError

_NO_SLOT = -1
# Temporary arrays share one tensor with the workspace, and each starts on a cache line.
_ALIGNMENT = 128
# The CPU takes a few microseconds for these, and keeps the GIL meanwhile.
_BRIEF_ELEMENTS = 4096

Inputs = Mapping[str, Array | None]
_NO_INPUTS: Inputs = {}


class NoKernelError(DeclinedError):
    """The compiler, or the device's driver, is missing or has failed."""


class Term(NamedTuple):
    """One operation of a reduction, and where it writes. The fields are those of the engine's."""

    op: str
    out: Array
    indices: Array | None = None
    expression: str = ""
    definition: str = ""
    parameters: Mapping[str, float] = {}
    value_type: str | None = None
    correction: float = 0
    # out = alpha * result + beta * out
    alpha: float = 1
    beta: float = 0


def elementwise(out: Array, **fields: Any) -> Term:
    """For `Script.assign`. The largest of one element is that element."""
    return Term("max", out, **fields)


class _Step(NamedTuple):
    plan: _native.Plan
    inputs: list[Array]
    outputs: list[Array]


class Script:
    def __init__(self, place: Place, reproducible: bool, given_tensors: int) -> None:
        self.place = place
        self.reproducible = reproducible
        # As PyTorch's own kernel gave them. A rule must write to each.
        self.results: list[Array | None] = []
        self._given_tensors = given_tensors
        self._new: list[Array] = []
        self._steps: list[_Step] = []
        self._scratch_bytes = 0
        self._written: set[int] = set()

    def result(self, number: int = 0) -> Array:
        result = self.results[number]
        if result is None:
            raise DeclinedError("PyTorch gives no result")
        return result

    def allocated(self, like: Array) -> Array:
        """A new tensor for each call. All of them must come before the first temporary."""
        self._new.append(like._replace(slot=self._next_slot))
        return self._new[-1]

    def temporary(self, dtype: str, shape: Sequence[int]) -> Array:
        array = Array(
            self._next_slot, dtype, tuple(shape), packed_strides(shape), self._scratch_bytes
        )
        self._scratch_bytes += -(-array.size * ELEMENT_BYTES[dtype] // _ALIGNMENT) * _ALIGNMENT
        return array

    def leave_unwritten(self, result: Array) -> None:
        self._written.add(result.slot)

    def reduce(
        self,
        x: Array,
        axes: Sequence[int],
        terms: Sequence[Term],
        inputs: Inputs = _NO_INPUTS,
        omit_nan: bool = False,
    ) -> None:
        """Each output has the elements of the kept axes, in any shape."""
        kept = [x.shape[axis] for axis in x.axes_besides(axes)]
        # The operations of one problem share their strides.
        groups: dict[tuple[int, ...], list[Term]] = {}
        for term in terms:
            groups.setdefault(term.out.reshaped(kept).strides, []).append(term)
        for strides, group in groups.items():
            problem = self._problem(x, axes, group, inputs, omit_nan)
            problem.output_strides = strides
            outputs = []
            for term in group:
                outputs.append(term.out)
                if term.indices is not None:
                    problem.index_strides = term.indices.reshaped(kept).strides
                    outputs.append(term.indices)
            self._add(problem, x, inputs, outputs, group)

    def assign(self, x: Array, terms: Sequence[Term], inputs: Inputs = _NO_INPUTS) -> None:
        """Converts, copies or computes small arrays in one launch, as a reduction over no axes."""
        self.reduce(x, (), terms, inputs)

    def transform(
        self,
        function: str,
        x: Array,
        axes: Sequence[int],
        out: Array,
        inputs: Inputs = _NO_INPUTS,
        statistics: Sequence[Array] = (),
        eps: float | None = None,
        gradients: tuple[Array | None, Array | None] = (None, None),
    ) -> None:
        """The statistics are packed, and have the type of the arithmetic. The gradients, of a
        weight and a bias, are packed too, have one type, and broadcast against x."""
        transform = _native.Transform(function, out.type)
        transform.strides = out.reshaped(x.shape).strides
        if eps is not None:
            transform.eps = eps
        wanted = [array for array in gradients if array is not None]
        if wanted:
            weight_shape, bias_shape = (None if each is None else each.shape for each in gradients)
            transform.set_gradients(weight_shape, bias_shape, wanted[0].type)
        problem = self._problem(x, axes, (), inputs)
        problem.set_transform(transform)
        self._add(problem, x, inputs, [out, *statistics, *wanted])

    def map(
        self, expression: str, x: Array, axes: Sequence[int], out: Array, inputs: Inputs
    ) -> None:
        """Writes an expression of each element. It goes through the kernels of transforms, which
        are the quickest at writing, so it needs some axes over which to count."""
        transform = _native.Transform("transform", out.type)
        transform.strides = out.reshaped(x.shape).strides
        transform.expression, transform.results = expression, ["n"]
        count = _native.Operation("count", None, None, None, 0)
        problem = _native.Problem(x.type, x.shape, x.strides, axes, [count], False, False, False)
        _add_inputs(problem, inputs)
        problem.set_transform(transform)
        self._add(problem, x, inputs, [out])

    def _add(
        self,
        problem: _native.Problem,
        x: Array,
        inputs: Inputs,
        outputs: Sequence[Array],
        terms: Sequence[Term] = (),
    ) -> None:
        written = [array for array in outputs if array.size > 0]
        if not written:
            return
        if any(array.slot < self._given_tensors and array.overlaps_itself() for array in written):
            raise DeclinedError("out overlaps itself")
        try:
            # PyTorch is quicker than the CPU's general path.
            plan = _native.Plan(
                engine_on(*self.place), problem, needs_kernels=not self.reproducible
            )
        except ValueError as error:
            raise DeclinedError(str(error).partition(";")[0]) from error
        except RuntimeError as error:
            raise NoKernelError("no kernel could be compiled") from error
        if terms:
            values = [value for term in terms for value in term.parameters.values()]
            plan = plan.with_parameters(values, []).with_scales([(t.alpha, t.beta) for t in terms])
        arrays = [x, *(array for array in inputs.values() if array is not None)]
        self._steps.append(_Step(plan, arrays, list(outputs)))
        self._written.update(array.slot for array in written)

    def recipe(self) -> _native.Recipe:
        if any(r is not None and r.size > 0 and r.slot not in self._written for r in self.results):
            raise DeclinedError("PyTorch gives a further result")
        # The steps run one after another, so they share a workspace.
        workspace_bytes = max((step.plan.workspace_bytes for step in self._steps), default=0)
        workspace = self.temporary("u8", (workspace_bytes,)) if workspace_bytes else None
        if self._scratch_bytes:
            self.allocated(Array(0, "u8", (self._scratch_bytes,), (1,)))
        recipe = _native.Recipe(*self.place)
        recipe.scratch_bytes = self._scratch_bytes
        recipe.allocators = [
            strided_allocator(self.place, new.shape, new.strides, new.type) for new in self._new
        ]
        for plan, inputs, outputs in self._steps:
            recipe.add_step(
                plan, [*map(_buffer_of, inputs)], [*map(_buffer_of, outputs)], _buffer_of(workspace)
            )
        recipe.results = [_NO_SLOT if result is None else result.slot for result in self.results]
        recipe.is_brief = self.place[0] == "cpu" and all(
            array.size <= _BRIEF_ELEMENTS
            for step in self._steps
            for array in (step.inputs[0], step.outputs[0])
        )
        return recipe

    @property
    def _next_slot(self) -> int:
        return self._given_tensors + len(self._new)

    def _problem(
        self,
        x: Array,
        axes: Sequence[int],
        terms: Sequence[Term],
        inputs: Inputs,
        omit_nan: bool = False,
    ) -> _native.Problem:
        operations = [_operation(term) for term in terms]
        problem = _native.Problem(
            x.type, x.shape, x.strides, axes, operations, omit_nan, False, self.reproducible
        )
        _add_inputs(problem, inputs)
        return problem


def _operation(term: Term) -> _native.Operation:
    operation = _native.Operation(
        term.op,
        term.out.type,
        # As in PyTorch, a result of float64 is computed in float64.
        "f64" if term.out.type == "f64" else None,
        None if term.indices is None else term.indices.type,
        term.correction,
    )
    if term.expression or term.definition:
        state_bytes = 8 if term.definition else 0
        operation.set_code(
            term.expression, term.definition, [*term.parameters], [], term.value_type, state_bytes
        )
    return operation


def _add_inputs(problem: _native.Problem, inputs: Inputs) -> None:
    for name, array in inputs.items():
        if array is not None:
            problem.add_operand("input", name, array.type, array.shape, array.strides)


def _buffer_of(array: Array | None) -> tuple[int, int]:
    return (_NO_SLOT, 0) if array is None or array.size == 0 else (array.slot, array.offset)
