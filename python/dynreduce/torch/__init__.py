"""Takes over PyTorch's reductions, softmaxes and norm layers, in a program that stays unchanged.

import dynreduce.torch
dynreduce.torch.enable()
"""

import contextlib
import re
from collections.abc import Iterator
from typing import TypedDict

import torch as _torch

_OLDEST = (2, 10)

if tuple(map(int, re.findall(r"\d+", _torch.__version__)[:2])) < _OLDEST:
    raise ImportError(
        f"dynreduce.torch needs PyTorch {_OLDEST[0]}.{_OLDEST[1]} or later, and this is "
        f"{_torch.__version__}; upgrade PyTorch, or call dynreduce's own functions"
    )

from . import _registry  # noqa: E402

__all__ = ["Counts", "disable", "enable", "enabled", "report"]


class Counts(TypedDict):
    """An operator's calls: how many we served, and how many went to PyTorch, for each reason."""

    served: int
    declined: dict[str, int]


def enable(reproducible: bool = False) -> None:
    """Takes the operators over, on the CPU and on GPUs, for all threads of this process.

    Results keep PyTorch's meanings, types, strides and errors. A call that we cannot serve goes to
    PyTorch's own kernel. No other thread may be in a PyTorch operator while this runs.

    Args:
        reproducible: Give every served result the same bits in any batch. A declined call then
            warns, once for each operator.
    """
    if not isinstance(reproducible, bool):
        raise TypeError(f"reproducible is {reproducible!r}; it must be True or False")
    _registry.switch_to(reproducible)


def disable() -> None:
    """Gives the operators back to PyTorch. The report keeps its counts."""
    _registry.switch_to(None)


@contextlib.contextmanager
def enabled(reproducible: bool = False) -> Iterator[None]:
    """Like `enable`, for all threads, until the block ends. Then the earlier state returns."""
    earlier = _registry.mode()
    enable(reproducible)
    try:
        yield
    finally:
        _registry.switch_to(earlier)


def report(*, reset: bool = False) -> dict[str, Counts]:
    """The counts of each operator that was called while we had it, under a name like "aten::amax".

    Args:
        reset: Count from 0 again afterwards.
    """
    operators: dict[str, Counts] = {}
    for name, kernel in _registry.kernels():
        declined = kernel.declined.copy()
        if kernel.served or declined:
            counts = operators.setdefault(name, Counts(served=0, declined={}))
            counts["served"] += kernel.served
            for reason, count in declined.items():
                counts["declined"][reason] = counts["declined"].get(reason, 0) + count
        if reset:
            kernel.served = 0
            kernel.declined.clear()
    return operators
