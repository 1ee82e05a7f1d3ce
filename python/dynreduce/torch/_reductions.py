"""Rules for PyTorch's reductions. Each takes a script and the operator's own arguments.

PyTorch's kernel has accepted the call, and its results show what `keepdim` and `dtype` asked for.
"""

import math
from collections.abc import Sequence
from typing import Any

from .._types import FLOATS
from ._array import ELEMENT_BYTES, Array, DeclinedError
from ._script import Script, Term, elementwise

Dim = int | Sequence[int] | None

NORMS = {0: "count_nonzero", 1: "norm1", 2: "norm2", math.inf: "absmax"}
_P_NORM = """
struct Reduction {
  using State = Real;
  static State identity() { return 0; }
  static State add(State sum, Value x, Parameters given) { return sum + pow(abs(x), given.p); }
  static State merge(State a, State b) { return a + b; }
  static Real finish(State sum, Parameters given) { return pow(sum, 1 / given.p); }
};
"""


def axes_of(x: Array, dim: Dim) -> tuple[int, ...]:
    """An empty list means all axes, and a tensor of no axes takes 0 and -1."""
    listed = [dim] if isinstance(dim, int) else dim
    if not listed or x.rank == 0:
        return tuple(range(x.rank))
    return tuple(sorted(axis % x.rank for axis in listed))


def accumulation(
    op: str, script: Script, x: Array, dim: Dim = None, *_: Any, omit_nan: bool = False, **__: Any
) -> None:
    """sum, prod, mean and logsumexp."""
    out, axes = script.result(), axes_of(x, dim)
    omit_nan = omit_nan and x.type in FLOATS
    if out.type == "bool":
        script.reduce(x, axes, [Term("all" if op == "prod" else "any", out)], omit_nan=omit_nan)
    elif out.type in FLOATS:
        # These work in at least float32, and round only their result.
        rounds_last = op == "logsumexp" or (op == "mean" and script.place[0] == "cpu")
        term = Term(op, out)
        if not (rounds_last and ELEMENT_BYTES[out.type] == 2):
            term = _after_cast(x, term)
        script.reduce(x, axes, [term], omit_nan=omit_nan)
    else:
        _wrapping(op, script, x, axes, out)


def _after_cast(x: Array, term: Term) -> Term:
    """PyTorch first converts the input to the result's type, which can round it."""
    dtype = term.out.type
    keeps_values = x.type == dtype or ELEMENT_BYTES[x.type] < ELEMENT_BYTES[dtype]
    # Rounding an integer to these changes less than the sum's own roundings do.
    if keeps_values or (x.type not in FLOATS and dtype in ("f32", "f64")):
        return term
    return term._replace(expression="x", value_type=dtype)


def _wrapping(op: str, script: Script, x: Array, axes: Sequence[int], out: Array) -> None:
    """Ours wrap in 64 bits, and saturate in fewer. PyTorch's result is the low bytes of ours."""
    wide_type = "u64" if x.type.startswith("u") else "i64"
    # The signs do not matter to the bits.
    is_wide = ELEMENT_BYTES[out.type] == 8
    wide = out._replace(type=wide_type) if is_wide else script.temporary(wide_type, out.shape)
    term = Term(op, wide)
    if x.type in FLOATS:
        term = term._replace(expression="x", value_type="i64")
    script.reduce(x, axes, [term])
    if not is_wide:
        step = 8 // ELEMENT_BYTES[out.type]
        low = wide._replace(type=out.type, strides=tuple([step * each for each in wide.strides]))
        script.assign(low, [elementwise(out)])


def plain(
    ops: Sequence[str], script: Script, x: Array, dim: Dim = None, *_: Any, **__: Any
) -> None:
    """Operations that need no conversion, one for each result."""
    terms = [Term(op, script.result(number)) for number, op in enumerate(ops)]
    script.reduce(x, axes_of(x, dim), terms)


def truth(op: str, script: Script, x: Array, dim: Dim = None, *_: Any) -> None:
    """Here alone an empty list means no axes."""
    script.reduce(x, () if dim == [] else axes_of(x, dim), [Term(op, script.result())])


def extreme_and_index(op: str, script: Script, x: Array, dim: int, *_: Any) -> None:
    script.reduce(x, axes_of(x, dim), [Term(op, script.result(0), script.result(1))])


def spread(
    ops: Sequence[str],
    script: Script,
    x: Array,
    dim: Dim = None,
    *,
    correction: Any = None,
    **_: Any,
) -> None:
    """var or std, and perhaps the mean."""
    axes, correction = axes_of(x, dim), 1.0 if correction is None else _real(correction)
    if x.size == 0 or x.size_along(axes) <= correction:
        raise DeclinedError("no degrees of freedom")
    terms = [
        _after_cast(x, Term(op, script.result(number), correction=0 if number else correction))
        for number, op in enumerate(ops)
    ]
    script.reduce(x, axes, terms)


def vector_norm(script: Script, x: Array, p: Any = 2, dim: Dim = None, *_: Any, **__: Any) -> None:
    out, axes, p = script.result(), axes_of(x, dim), 2.0 if p is None else _real(p)
    # The powers of one element could overflow, where PyTorch gives its magnitude.
    if x.size_along(axes) == 1 and p != 0:
        p = math.inf
    if p in NORMS:
        term = _after_cast(x, Term(NORMS[p], out))
    elif x.size == 0:
        raise DeclinedError("empty input")
    elif _after_cast(x, Term("", out)).expression:
        raise DeclinedError("a norm of this order in a narrower type")
    elif p == -math.inf:
        term = Term("min", out, expression="abs(x)")
    else:
        term = Term("sum", out, definition=_P_NORM, parameters={"p": p})
    script.reduce(x, axes, [term])


def _real(scalar: Any) -> float:
    if isinstance(scalar, complex) or math.isnan(scalar):
        raise DeclinedError("an argument that is no real number")
    return float(scalar)
