"""Each operation as a user of the peer would write it."""

import math
from collections.abc import Callable
from typing import Any

from .cases import Case

Call = Callable[[Any], Any]


class UnsupportedError(Exception):
    """The peer has no way to compute the case."""


def as_one_axis(xp: Any, x: Any, axes: tuple[int, ...]) -> tuple[Any, int]:
    """For functions that take a single axis. It copies unless the axes are neighbours in memory."""
    if len(axes) == 1:
        return x, axes[0]
    first = min(axes)
    moved = xp.moveaxis(x, axes, tuple(range(first, first + len(axes))))
    return moved.reshape(*moved.shape[:first], -1, *moved.shape[first + len(axes) :]), first


def each_of(case: Case, formulas: dict[str, Call], widen: Call) -> Call:
    calls = [formulas[op] for op in case.ops]
    return lambda x: [call(widen(x)) for call in calls]


def numpy_call(xp: Any, case: Case, widen: Call = lambda x: x) -> Call:
    """For NumPy and the libraries that share its functions."""
    # CuPy takes its fastest path for a whole array only when no axis is named.
    axes = case.axes if len(case.axes) < len(case.lengths) else None

    def along_one_axis(function: Callable[..., Any]) -> Call:
        return function if axes is None else lambda x: function(*as_one_axis(xp, x, case.axes))

    def logsumexp(x: Any) -> Any:
        top = x.max(axes, keepdims=True)
        return xp.log(xp.exp(x - top).sum(axes)) + top.squeeze(axes)

    def by_name(op: str) -> Call:
        return lambda x: getattr(xp, op)(x, axis=axes)

    named = ("sum", "prod", "min", "max", "mean", "var", "std", "all", "any", "count_nonzero")
    formulas: dict[str, Call] = {
        **{op: by_name(op) for op in named},
        "absmax": lambda x: abs(x).max(axes),
        "norm1": lambda x: abs(x).sum(axes),
        "norm2": lambda x: xp.sqrt(xp.square(x).sum(axes)),
        "sumsq": lambda x: xp.square(x).sum(axes),
        "prod_nonzero": lambda x: xp.where(x == 0, 1, x).prod(axes),
        "argmin": along_one_axis(xp.argmin),
        "argmax": along_one_axis(xp.argmax),
        "logsum": lambda x: xp.log(x.sum(axes)),
        "logsumexp": logsumexp,
        "rms": lambda x: xp.sqrt(xp.square(x).mean(axes)),
        "count": lambda x: xp.count_nonzero(x == x, axes),
    }
    return each_of(case, formulas, widen)


def torch_call(torch: Any, case: Case) -> Call:
    axes = case.axes
    norm = torch.linalg.vector_norm
    is_float = "f" in case.dtype

    def widen(x: Any) -> Any:
        return x.float() if case.dtype.startswith("f8") else x

    def real(x: Any) -> Any:
        return x if is_float else x.double()

    def aminmax(x: Any) -> Any:
        merged, axis = as_one_axis(torch, widen(x), axes)
        return torch.aminmax(merged, dim=axis)

    if sorted(case.ops) == ["max", "min"]:
        return aminmax
    if sorted(case.ops) == ["mean", "var"]:
        return lambda x: torch.var_mean(real(widen(x)), axes, correction=0)
    formulas: dict[str, Call] = {
        "sum": lambda x: x.sum(axes),
        "prod": lambda x: torch.prod(*as_one_axis(torch, x, axes)),
        "min": lambda x: x.amin(axes),
        "max": lambda x: x.amax(axes),
        "absmax": lambda x: norm(x, math.inf, axes) if is_float else x.abs().amax(axes),
        "mean": lambda x: x.mean(axes, dtype=None if is_float else torch.float64),
        "norm1": lambda x: norm(x, 1, axes) if is_float else x.abs().sum(axes),
        "norm2": lambda x: norm(real(x), 2, axes),
        "sumsq": lambda x: norm(real(x), 2, axes).square(),
        "prod_nonzero": lambda x: torch.prod(*as_one_axis(torch, x.masked_fill(x == 0, 1), axes)),
        "argmin": lambda x: torch.argmin(*as_one_axis(torch, x, axes)),
        "argmax": lambda x: torch.argmax(*as_one_axis(torch, x, axes)),
        "logsum": lambda x: x.sum(axes).log(),
        "logsumexp": lambda x: real(x).logsumexp(axes),
        "var": lambda x: real(x).var(axes, correction=0),
        "std": lambda x: real(x).std(axes, correction=0),
        "all": lambda x: x.all(axes),
        "any": lambda x: x.any(axes),
        "count_nonzero": lambda x: x.count_nonzero(axes),
        "count": lambda x: (x == x).sum(axes),
        "rms": lambda x: norm(real(x), 2, axes) / math.sqrt(math.prod(x.shape[a] for a in axes)),
    }
    return each_of(case, formulas, widen)
