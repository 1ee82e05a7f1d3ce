"""NumPy and PyTorch on the CPU. Their times include the call from Python."""

import importlib
import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .cases import Case, RandomBytes
from .formulas import Call, UnsupportedError, numpy_call, torch_call
from .paired import Arrays, arrays_of, cpu_calls, in_numpy, in_torch
from .peer import Peer, Timing, median_within, numpy_type, torch_views
from .ragged import numpy_ragged_call, torch_ragged_call
from .transforms import operands_of, transform_call

BUDGET_US = 5e5


def time_on_host(call: Call, x: Any, case: Case) -> Timing:
    def replay_us() -> float:
        start = time.perf_counter()
        for _ in range(case.calls):
            call(x)
        return (time.perf_counter() - start) * 1e6

    with np.errstate(all="ignore"):
        return Timing(median_within(BUDGET_US, replay_us) / case.calls)


def time_paired(xp: Any, arrays: Arrays, case: Case) -> Timing:
    timings = [time_on_host(call, arrays, case) for call in cpu_calls(xp, case)]
    return min(timings, key=lambda timing: timing.us)


def numpy_peer(data: RandomBytes) -> Peer:
    def time_case(case: Case) -> Timing:
        if case.is_transform:
            raise UnsupportedError("no transforms")
        if case.operands and not case.is_ragged:
            return time_paired(np, arrays_of(case, in_numpy), case)
        size = case.element_bytes
        strides = [stride * size for stride in case.strides]
        x = np.ndarray(case.lengths, numpy_type(case), data.of(case), case.offset * size, strides)
        call = numpy_ragged_call(case) if case.is_ragged else numpy_call(np, case)
        return time_on_host(call, x, case)

    return Peer(np.__version__, time_case)


def torch_peer(data: RandomBytes) -> Peer:
    torch = importlib.import_module("torch")
    if threads := os.environ.get("DYNREDUCE_THREADS"):
        torch.set_num_threads(int(threads))

    def time_case(case: Case) -> Timing:
        if case.operands and not case.is_transform and not case.is_ragged:
            return time_paired(torch, arrays_of(case, in_torch(torch, "cpu")), case)
        (x,) = torch_views(torch, torch.from_numpy(data.of(case)), case)
        if case.is_transform:
            arrays = {"x": x, **operands_of(torch, case, "cpu")}
            return time_on_host(transform_call(torch, case), arrays, case)
        if case.is_ragged:
            return time_on_host(torch_ragged_call(torch, case, "cpu", [x]), x, case)
        return time_on_host(torch_call(torch, case), x, case)

    return Peer(torch.__version__, time_case)


def cpu_peers(cases: list[Case]) -> dict[str, Callable[[], Peer]]:
    def allocate(size: int) -> Any:
        # Like dynreduce's own input, it starts at a cache line.
        memory = np.empty(size + 64, np.uint8)
        return memory[-memory.ctypes.data % 64 :][:size]

    data = RandomBytes(cases, allocate, upload=lambda row: row)
    return {"NumPy": lambda: numpy_peer(data), "PyTorch": lambda: torch_peer(data)}
