"""What the peers on all devices have in common."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .cases import Case, long_type_name
from .formulas import UnsupportedError

REPLAYS = 7


@dataclass(frozen=True)
class Timing:
    us: float
    note: str = ""


@dataclass(frozen=True)
class Peer:
    version: str
    time: Callable[[Case], Timing]


def median_within(budget_us: float, replay_us: Callable[[], float]) -> float:
    """The median of the replays after a first one, with fewer replays where they are slow."""
    times = [replay_us()]
    while len(times) <= REPLAYS and sum(times) < budget_us:
        times.append(replay_us())
    return statistics.median(times[1:] or times)


def numpy_type(case: Case) -> str:
    if case.dtype == "bf16" or case.dtype.startswith("f8"):
        raise UnsupportedError(f"no type {case.dtype}")
    return str(np.dtype(long_type_name(case.dtype)))


def torch_views(torch: Any, data: Any, case: Case) -> list[Any]:
    """One view for each copy, of a tensor of bytes."""
    elements = data.view(getattr(torch, long_type_name(case.dtype)))
    starts = (case.start_of(copy) for copy in range(case.copies))
    return [elements.as_strided(case.lengths, case.strides, start) for start in starts]
