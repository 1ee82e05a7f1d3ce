from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias, TypedDict, TypeVar, overload

from typing_extensions import Unpack

from . import distributed as distributed
from ._warm import warm as warm

class _Tensor(Protocol):
    def is_floating_point(self) -> bool: ...

class _JaxArray(Protocol):
    def block_until_ready(self) -> Any: ...

# These give results of their own type. NumPy's may be an array or a scalar, and so is Any.
_Array = TypeVar("_Array", bound=_Tensor | _JaxArray)
_Arrays: TypeAlias = _Array | list[_Array] | tuple[_Array, ...]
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
    offsets: Any
    take: Any
    empty: float | None
    check: bool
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
    each: bool

class _Reduction(Protocol):
    @overload
    def __call__(
        self, x: _Arrays[_Array], axis: _Axis = None, **options: Unpack[_Options]
    ) -> _Array: ...
    @overload
    def __call__(self, x: Any, axis: _Axis = None, **options: Unpack[_Options]) -> Any: ...

class _Extreme(Protocol):
    @overload
    def __call__(
        self,
        x: _Arrays[_Array],
        axis: _Axis = None,
        *,
        indices: Literal[False] = False,
        **options: Unpack[_Options],
    ) -> _Array: ...
    @overload
    def __call__(
        self,
        x: _Arrays[_Array],
        axis: _Axis = None,
        *,
        indices: Literal[True],
        **options: Unpack[_Options],
    ) -> tuple[_Array, _Array]: ...
    @overload
    def __call__(
        self, x: Any, axis: _Axis = None, *, indices: bool = False, **options: Unpack[_Options]
    ) -> Any: ...

@overload
def reduce(
    x: _Arrays[_Array],
    op: _Op,
    axis: _Axis = None,
    *,
    indices: Literal[False] = False,
    **options: Unpack[_Options],
) -> _Array: ...
@overload
def reduce(
    x: _Arrays[_Array],
    op: _Op,
    axis: _Axis = None,
    *,
    indices: Literal[True],
    **options: Unpack[_Options],
) -> tuple[_Array, _Array]: ...
@overload
def reduce(
    x: _Arrays[_Array],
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

class _MapOptions(TypedDict, total=False):
    out: Any
    reproducible: bool

class _TypedMapOptions(_MapOptions, total=False):
    dtype: Any

class _SoftmaxOptions(_TypedMapOptions, total=False):
    where: Any

class _RmsNormOptions(_TypedMapOptions, total=False):
    weight: Any
    eps: float

class _LayerNormOptions(_RmsNormOptions, total=False):
    bias: Any

class _CrossEntropyOptions(_TypedMapOptions, total=False):
    ignore_index: int

class _TransformOptions(_SoftmaxOptions, total=False):
    inputs: Mapping[str, Any] | None
    parameters: Mapping[str, float] | None

@overload
def softmax(
    x: _Array,
    axis: _Axis = -1,
    *,
    statistics: Literal[False] = False,
    **options: Unpack[_SoftmaxOptions],
) -> _Array: ...
@overload
def softmax(
    x: _Array, axis: _Axis = -1, *, statistics: Literal[True], **options: Unpack[_SoftmaxOptions]
) -> tuple[_Array, dict[str, _Array]]: ...
@overload
def softmax(
    x: Any, axis: _Axis = -1, *, statistics: bool = False, **options: Unpack[_SoftmaxOptions]
) -> Any: ...
@overload
def log_softmax(
    x: _Array,
    axis: _Axis = -1,
    *,
    statistics: Literal[False] = False,
    **options: Unpack[_SoftmaxOptions],
) -> _Array: ...
@overload
def log_softmax(
    x: _Array, axis: _Axis = -1, *, statistics: Literal[True], **options: Unpack[_SoftmaxOptions]
) -> tuple[_Array, dict[str, _Array]]: ...
@overload
def log_softmax(
    x: Any, axis: _Axis = -1, *, statistics: bool = False, **options: Unpack[_SoftmaxOptions]
) -> Any: ...
@overload
def rms_norm(
    x: _Array,
    axis: _Axis = -1,
    *,
    statistics: Literal[False] = False,
    **options: Unpack[_RmsNormOptions],
) -> _Array: ...
@overload
def rms_norm(
    x: _Array, axis: _Axis = -1, *, statistics: Literal[True], **options: Unpack[_RmsNormOptions]
) -> tuple[_Array, dict[str, _Array]]: ...
@overload
def rms_norm(
    x: Any, axis: _Axis = -1, *, statistics: bool = False, **options: Unpack[_RmsNormOptions]
) -> Any: ...
@overload
def layer_norm(
    x: _Array,
    axis: _Axis = -1,
    *,
    statistics: Literal[False] = False,
    **options: Unpack[_LayerNormOptions],
) -> _Array: ...
@overload
def layer_norm(
    x: _Array, axis: _Axis = -1, *, statistics: Literal[True], **options: Unpack[_LayerNormOptions]
) -> tuple[_Array, dict[str, _Array]]: ...
@overload
def layer_norm(
    x: Any, axis: _Axis = -1, *, statistics: bool = False, **options: Unpack[_LayerNormOptions]
) -> Any: ...
@overload
def quantize(
    x: _Array,
    axis: _Axis,
    dtype: Any,
    *,
    statistics: Literal[False] = False,
    **options: Unpack[_MapOptions],
) -> tuple[_Array, _Array]: ...
@overload
def quantize(
    x: _Array, axis: _Axis, dtype: Any, *, statistics: Literal[True], **options: Unpack[_MapOptions]
) -> tuple[tuple[_Array, _Array], dict[str, _Array]]: ...
@overload
def quantize(
    x: Any, axis: _Axis, dtype: Any, *, statistics: bool = False, **options: Unpack[_MapOptions]
) -> Any: ...
@overload
def cross_entropy(
    x: _Array,
    target: Any,
    axis: SupportsIndex = -1,
    *,
    statistics: Literal[False] = False,
    **options: Unpack[_CrossEntropyOptions],
) -> _Array: ...
@overload
def cross_entropy(
    x: _Array,
    target: Any,
    axis: SupportsIndex = -1,
    *,
    statistics: Literal[True],
    **options: Unpack[_CrossEntropyOptions],
) -> tuple[_Array, dict[str, _Array]]: ...
@overload
def cross_entropy(
    x: Any,
    target: Any,
    axis: SupportsIndex = -1,
    *,
    statistics: bool = False,
    **options: Unpack[_CrossEntropyOptions],
) -> Any: ...
@overload
def transform(
    x: _Array,
    expression: str,
    axis: _Axis = -1,
    *,
    results: Mapping[str, _Op],
    statistics: Literal[False] = False,
    **options: Unpack[_TransformOptions],
) -> _Array: ...
@overload
def transform(
    x: _Array,
    expression: str,
    axis: _Axis = -1,
    *,
    results: Mapping[str, _Op],
    statistics: Literal[True],
    **options: Unpack[_TransformOptions],
) -> tuple[_Array, dict[str, _Array]]: ...
@overload
def transform(
    x: Any,
    expression: str,
    axis: _Axis = -1,
    *,
    results: Mapping[str, _Op],
    statistics: bool = False,
    **options: Unpack[_TransformOptions],
) -> Any: ...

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
