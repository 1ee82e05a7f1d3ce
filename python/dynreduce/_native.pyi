from collections.abc import Callable, Sequence
from typing import Any

from ._layout import Layout
from ._operands import PlainOperands

version: str
max_operations: int
# The name, a sentence about it, and what it gives: total, real, extreme, index, truth or count.
operations: list[tuple[str, str, str]]
# Of transforms: the name, the statistics, whether it takes a mask, and whether it maps elements.
functions: list[tuple[str, list[str], bool, bool]]
# Our name, the libraries' name, and whether it is a float.
types: list[tuple[str, str, bool]]

def add_library_folder(folder: str, /) -> None: ...

# From a layout's `items`: the type and lengths of each. A packed array has one axis.
def arrays_of_list(items: bytes, /) -> list[tuple[str, list[int]]]: ...

class Operation:
    def __init__(
        self,
        op: str,
        output_type: str | None,
        accumulator: str | None,
        index_type: str | None,
        correction: float,
    ) -> None: ...
    def set_code(
        self,
        expression: str,
        definition: str,
        parameters: Sequence[str],
        whole_parameters: Sequence[str],
        value_type: str | None,
        state_bytes: int,
    ) -> None: ...

class Transform:
    strides: Sequence[int]
    eps: float | None
    ignore_index: int
    expression: str
    results: Sequence[str]
    parameters: Sequence[str]
    whole_parameters: Sequence[str]
    def __init__(self, function: str, output_type: str | None) -> None: ...
    def set_gradients(
        self, weight: Sequence[int] | None, bias: Sequence[int] | None, type: str | None
    ) -> None: ...

class Positions:
    def __init__(self, type: str, length: int, stride: int, /) -> None: ...

class Problem:
    output_strides: Sequence[int]
    index_strides: Sequence[int]
    def __init__(
        self,
        type: str,
        lengths: Sequence[int],
        strides: Sequence[int],
        axes: Sequence[int] | None,
        operations: Sequence[Operation],
        omit_nan: bool,
        last_tie: bool,
        reproducible: bool,
    ) -> None: ...
    def set_transform(self, transform: Transform, /) -> None: ...
    def add_operand(
        self, role: str, name: str, type: str, lengths: Sequence[int], strides: Sequence[int], /
    ) -> None: ...
    def set_segments(
        self, offsets: Positions | None, take: Positions | None, empty: float | None, check: bool
    ) -> None: ...
    def set_list(self, items: bytes, each: bool, empty: float | None, /) -> None: ...
    def check(self) -> None: ...
    def common_lengths(self) -> list[int]: ...
    def output_lengths(self) -> list[int]: ...
    def output_type(self, operation: int, /) -> str: ...

class Coverage:
    ops: Sequence[str]
    types: Sequence[str]
    others: Sequence[Problem]
    output_types: Sequence[str]
    accumulators: Sequence[str]
    weight_types: Sequence[str]
    masked: bool
    omit_nan: bool
    indices: bool
    reproducible: bool
    lists: bool
    segments: bool

def warm(engine: Engine, coverage: Coverage, progress: Callable[[int, int], None], /) -> None: ...
def survey() -> bytes: ...
def use_packaged_database(path: bytes, /) -> None: ...

class Engine:
    def __init__(self, backend: str | None, device: int, /) -> None: ...
    @property
    def backend(self) -> str: ...
    @property
    def target(self) -> str: ...
    def can_compile(self) -> bool: ...
    def synchronize(self, stream: int, /) -> None: ...

class Plan:
    def __init__(self, engine: Engine, problem: Problem, needs_kernels: bool = False) -> None: ...
    @property
    def workspace_bytes(self) -> int: ...
    def with_parameters(self, reals: Sequence[float], wholes: Sequence[int], /) -> Plan: ...
    def with_scales(self, scales: Sequence[tuple[float, float]], /) -> Plan: ...
    def run(
        self, inputs: list[View], results: list[View], workspace: View | None, stream: int
    ) -> None: ...

# Its integers `records`, `workspace`, `first`, `merged` and `results` are addresses on the device.
class RecordPlan:
    def __init__(
        self,
        engine: Engine,
        problem: Problem,
        whole_lengths: Sequence[int],
        offsets: Sequence[int],
        first_index: int,
        /,
    ) -> None: ...
    @property
    def record_bytes(self) -> int: ...
    @property
    def workspace_bytes(self) -> int: ...
    def reduce(
        self,
        inputs: list[View],
        records: int,
        workspace: int,
        reals: Sequence[float],
        wholes: Sequence[int],
        stream: int,
        /,
    ) -> None: ...
    def merge(self, first: int, count: int, outputs: int, merged: int, stream: int, /) -> None: ...
    def finish(
        self,
        first: int,
        count: int,
        stride: int,
        results: Sequence[int],
        reals: Sequence[float],
        wholes: Sequence[int],
        stream: int,
        /,
    ) -> None: ...

class View:
    def __init__(
        self, capsule: object, type: str | None = None, device: int | None = None
    ) -> None: ...
    @property
    def layout(self) -> Layout: ...
    @property
    def writable(self) -> bool: ...
    @staticmethod
    def of_list(views: Sequence[View], /) -> View: ...
    def lies_in_storage_of(self, tensor: Any, /) -> bool: ...

# Its strides are in bytes.
class Memory:
    def __init__(
        self, address: int, element_bytes: int, lengths: Sequence[int], strides: Sequence[int], /
    ) -> None: ...
    def may_overlap(self, other: Memory, /) -> bool: ...
    def may_overlap_itself(self) -> bool: ...

class Exchange:
    def __init__(self, capsule: object) -> None: ...
    def view(self, array: object, /) -> View: ...
    def run(self, plan: Plan, inputs: list[View], results: list[Any], workspace: Any) -> None: ...

class Tensors:
    def __init__(self, example: Any, /) -> None: ...

class TensorLists:
    def __init__(
        self, exchange: Exchange, tensors: Tensors, tensor_type: type, parameter_type: type, /
    ) -> None: ...
    def view(self, tensors: Sequence[Any], refuses_gradients: bool, /) -> View | None: ...

# A place is a tensor's slot and an offset in bytes. native/recipe.hpp explains the rest.
class Recipe:
    def __init__(self, backend: str, device: int, /) -> None: ...
    def add_step(
        self,
        plan: Plan,
        inputs: Sequence[tuple[int, int]],
        outputs: Sequence[tuple[int, int]],
        workspace: tuple[int, int],
        /,
    ) -> None: ...
    allocators: Sequence[Callable[[], Any]]
    results: Sequence[int]
    scratch_bytes: int
    is_brief: bool

class AtenKernel:
    original: Callable[..., Any]
    setting: Callable[[], object]
    served: int
    def __init__(
        self,
        exchange: Exchange,
        tensors: Tensors,
        capacity: int,
        updated: Sequence[int],
        decide: Callable[[AtenKernel, tuple[Any, ...], dict[str, Any], str | None], Any],
        /,
    ) -> None: ...
    @property
    def declined(self) -> dict[str, int]: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def pass_on(self, args: tuple[Any, ...], kwargs: dict[str, Any], /) -> Any: ...
    def remember(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        decision: Recipe | str | Callable[..., Any],
        /,
    ) -> None: ...
    def count_declined(self, reason: str, /) -> None: ...

class Repeats:
    def __init__(
        self, exchange: Exchange, tensors: Tensors, capacity: int, operation_type: type, /
    ) -> None: ...
    @staticmethod
    def for_numpy(capacity: int, operation_type: type, /) -> Repeats: ...
    def remember(
        self, x: Any, arguments: tuple[Any, ...], out: Any, operands: PlainOperands, call: Any
    ) -> None: ...
    def run(self, x: Any, arguments: tuple[Any, ...], out: Any, operands: PlainOperands) -> Any: ...
