"""PyTorch's foreach reductions, which give one result for each tensor of a list.

`torch.nn.utils.clip_grad_norm_` ends at `_foreach_norm`. A list has too many tensors for a recipe,
so each call passes here, and finds its plan as `dynreduce.reduce` finds that of a list.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from .. import _native
from .._engines import engine_on
from .._lists import has_empty_array
from .._request import Ragged
from .._torch import TORCH
from .._types import type_named
from ._array import DeclinedError
from ._first_call import Args, Kwargs, warn_of_missing_kernel
from ._reductions import NORMS

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_POWER_SUMS = {1: "norm1", 2: "sumsq"}


class Choice(NamedTuple):
    operation: str
    dtype: Any = None


def _of_order(operations: dict[Any, str]) -> Callable[..., Choice]:
    def choose(order: Any = 2, dtype: Any = None) -> Choice:
        if type(order) not in (int, float) or order not in operations:
            raise DeclinedError("a norm of this order")
        return Choice(operations[order], dtype)

    return choose


# Each takes the operator's arguments after the list.
LIST_OPERATORS: dict[str, Callable[..., Choice]] = {
    "aten::_foreach_norm.Scalar": _of_order(NORMS),
    "aten::_foreach_powsum.Scalar": _of_order(_POWER_SUMS),
    "aten::_foreach_max": lambda: Choice("max"),
}


def decide_list(
    name: str,
    reproducible: bool,
    kernel: _native.AtenKernel,
    args: Args,
    kwargs: Kwargs,
    _obstacle: str | None,
) -> Any:
    # Clipping only stacks its norms, so views serve it, which cost the host a third as much.
    caller = sys._getframe().f_back
    may_share = caller is not None and caller.f_globals is vars(torch.nn.utils.clip_grad)
    with torch._C.DisableTorchFunction():
        try:
            choice = LIST_OPERATORS[name](*args[1:], **kwargs)
            results = _of_each(args[0], choice, reproducible, may_share)
        except DeclinedError as declined:
            kernel.count_declined(declined.reason)
            # Unlike pass_on, this lets us serve the tensors one by one, if PyTorch then asks so.
            return kernel.original(*args, **kwargs)
    kernel.served += 1
    return results


def _of_each(
    tensors: Sequence[Any], choice: Choice, reproducible: bool, may_share: bool
) -> list[Any]:
    """Each result has its own tensor's type, so each type makes a call."""
    types = [tensor.dtype for tensor in tensors]
    if len(set(types)) == 1:
        return _of_one_type(tensors, choice, reproducible, may_share)
    results = {
        dtype: iter(
            _of_one_type([t for t in tensors if t.dtype == dtype], choice, reproducible, may_share)
        )
        for dtype in dict.fromkeys(types)
    }
    return [next(results[dtype]) for dtype in types]


@functools.cache
def _require_cpu_kernel(operation: str, own: Any, dtype: Any) -> None:
    """PyTorch is quicker than the general path. All lists of one type share their kernel."""
    spec = _native.Operation(operation, type_named(dtype), type_named(dtype), None, 0)
    problem = _native.Problem(type_named(own), [], [], None, [spec], False, False, False)
    problem.set_list(
        TORCH.view_of_list([torch.empty(1, dtype=own, device="cpu")]).layout.items or b"",
        True,
        None,
    )
    _native.Plan(engine_on("cpu", 0), problem, needs_kernels=True)


def _of_one_type(
    tensors: Sequence[Any], choice: Choice, reproducible: bool, may_share: bool
) -> list[Any]:
    own = tensors[0].dtype
    dtype = choice.dtype or own
    if own not in _FLOATS or dtype not in _FLOATS:
        raise DeclinedError(f"elements of {dtype if own in _FLOATS else own}")
    if torch.promote_types(own, dtype) != dtype:
        raise DeclinedError("a result of a narrower type")
    plain = (choice.operation, None, False, dtype, "propagate", "first", 0, False, reproducible)
    arguments = (*plain, None, Ragged(each=True))
    try:
        view = TORCH.view_of_list(tensors)
        if choice.operation in ("max", "absmax") and has_empty_array(view.layout):
            raise DeclinedError("empty input")
        if not reproducible and view.layout.place[0] == "cpu":
            _require_cpu_kernel(choice.operation, own, dtype)
        joined = TORCH.reduce(view, arguments, None)
    except (TypeError, ValueError) as error:
        raise DeclinedError("tensors that are sparse, lack memory or differ in device") from error
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        warn_of_missing_kernel(error)
        raise DeclinedError("no kernel could be compiled") from error
    if may_share:
        return list(joined.unbind())
    # Each result needs a storage of its own. A view that grew, as by resize_ or as the out of
    # another operator, would overwrite its neighbours.
    allocate = TORCH.allocator(view.layout, (), type_named(dtype))
    results = [allocate() for _ in tensors]
    torch._foreach_copy_(results, joined.unbind())
    return results
