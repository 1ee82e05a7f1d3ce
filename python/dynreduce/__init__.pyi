from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, TypedDict, TypeVar, overload

from typing_extensions import Unpack

from . import distributed as distributed

class _Tensor(Protocol):
    def is_floating_point(self) -> bool: ...

class _JaxArray(Protocol):
    def block_until_ready(self) -> Any: ...

# These give results of their own type. NumPy's may be an array or a scalar, and so is Any.
_Array = TypeVar("_Array", bound=_Tensor | _JaxArray)
_Axis: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None

class Operation:
    def __init__(
        self,
        op: str = "sum",
        *,
        expression: str = "",
        definition: str = "",
        parameters: Mapping[str, float] | None = None,
        value_type: Any = None,
        state_bytes: int = 0,
    ) -> None: ...

_Op: TypeAlias = str | Operation
_Ops: TypeAlias = tuple[_Op, ...] | list[str] | list[_Op]

class _DotOptions(TypedDict, total=False):
    where: Any
    keepdims: bool
    dtype: Any
    out: Any
    nan: Literal["propagate", "omit"]
    reproducible: bool

class _Options(_DotOptions, total=False):
    weights: Any
    inputs: Mapping[str, Any] | None
    ties: Literal["first", "last"]
    correction: float

class _Reduction(Protocol):
    @overload
    def __call__(self, x: _Array, axis: _Axis = None, **options: Unpack[_Options]) -> _Array: ...
    @overload
    def __call__(self, x: Any, axis: _Axis = None, **options: Unpack[_Options]) -> Any: ...

class _Extreme(Protocol):
    @overload
    def __call__(
        self,
        x: _Array,
        axis: _Axis = None,
        *,
        indices: Literal[False] = False,
        **options: Unpack[_Options],
    ) -> _Array: ...
    @overload
    def __call__(
        self, x: _Array, axis: _Axis = None, *, indices: Literal[True], **options: Unpack[_Options]
    ) -> tuple[_Array, _Array]: ...
    @overload
    def __call__(
        self, x: Any, axis: _Axis = None, *, indices: bool = False, **options: Unpack[_Options]
    ) -> Any: ...

@overload
def reduce(
    x: _Array,
    op: _Op,
    axis: _Axis = None,
    *,
    indices: Literal[False] = False,
    **options: Unpack[_Options],
) -> _Array: ...
@overload
def reduce(
    x: _Array, op: _Op, axis: _Axis = None, *, indices: Literal[True], **options: Unpack[_Options]
) -> tuple[_Array, _Array]: ...
@overload
def reduce(
    x: _Array,
    op: _Ops,
    axis: _Axis = None,
    *,
    indices: Literal[False] = False,
    **options: Unpack[_Options],
) -> tuple[_Array, ...]: ...
@overload
def reduce(
    x: Any,
    op: _Op | _Ops,
    axis: _Axis = None,
    *,
    indices: bool = False,
    **options: Unpack[_Options],
) -> Any: ...
@overload
def dot(x: _Array, y: Any, axis: _Axis = None, **options: Unpack[_DotOptions]) -> _Array: ...
@overload
def dot(x: Any, y: Any, axis: _Axis = None, **options: Unpack[_DotOptions]) -> Any: ...

__version__: str

sum: _Reduction
prod: _Reduction
min: _Extreme
max: _Extreme
absmax: _Extreme
mean: _Reduction
norm1: _Reduction
norm2: _Reduction
prod_nonzero: _Reduction
argmin: _Reduction
argmax: _Reduction
sumsq: _Reduction
logsum: _Reduction
logsumexp: _Reduction
var: _Reduction
std: _Reduction
all: _Reduction
any: _Reduction
count_nonzero: _Reduction
count: _Reduction
rms: _Reduction
