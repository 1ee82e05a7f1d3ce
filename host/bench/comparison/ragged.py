"""Segments and lists: their arrays, and what a user of NumPy or PyTorch would write."""

import math
from typing import Any

import numpy as np

from .cases import Array, Case, long_type_name
from .formulas import Call, UnsupportedError


def _hashes(count: int) -> Array:
    """Those of host/bench/cases/ragged.cpp, so that the peers get the same segments."""
    mixed = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(mixed >> np.uint64(1)).astype(np.int64)


def _lengths(kind: str, mean: int, total: int) -> Array:
    count = max(total // mean, 1)
    if kind == "equal":
        return np.full(count, mean)
    hashes = _hashes(count)
    if kind == "uniform":
        return hashes % (2 * mean + 1)
    if kind == "sparse":
        return np.where(hashes % 16 == 0, hashes // 16 % (32 * mean + 1), 0)
    if kind == "giant":
        return np.asarray(hashes % (mean + 1) + (np.arange(count) == count // 3) * (total // 2))
    ranks = np.argsort(hashes) + 1
    return np.asarray(np.floor(total / (math.log(count) + 0.5772) / ranks + 0.5), np.int64)


def offsets_of(case: Case) -> Array:
    ends = np.minimum(_lengths(case.ragged.kind, case.ragged.mean, case.count).cumsum(), case.count)
    ends[-1] = case.count
    return np.concatenate([[0], ends]).astype(long_type_name(case.ragged.offsets_type))


def take_of(case: Case) -> Array:
    order = np.random.default_rng(1).permutation(case.count)
    return order.astype(long_type_name(case.ragged.take_type))


def _only_op(case: Case, known: tuple[str, ...]) -> str:
    if case.operands or len(case.ops) > 1 or case.ops[0] not in known:
        raise UnsupportedError(f"only one of {', '.join(known)}, with no operands")
    return case.ops[0]


def numpy_ragged_call(case: Case) -> Call:
    """reduceat gives an empty segment the next element. Mending that is not timed."""
    if case.ragged.list_lengths:
        _only_op(case, ("norm2",))
        ends = np.cumsum(case.ragged.list_lengths)[:-1]
        return lambda x: np.linalg.norm([np.linalg.norm(part) for part in np.split(x, ends)])
    op = _only_op(case, ("sum", "mean", "min", "max", "prod"))
    function = {"min": np.minimum, "max": np.maximum, "prod": np.multiply}.get(op, np.add)
    offsets = offsets_of(case)
    starts = np.minimum(offsets[:-1], case.count - 1).astype(np.intp)
    take = take_of(case) if case.ragged.take_type else None
    (axis,) = case.axes
    counts = np.diff(offsets).reshape(-1, *[1] * (len(case.lengths) - axis - 1))

    def call(x: Any) -> Any:
        results = function.reduceat(x if take is None else x.take(take, axis), starts, axis)
        return results / counts.astype(x.dtype) if op == "mean" else results

    return call


def torch_ragged_call(torch: Any, case: Case, device: str, inputs: list[Any]) -> Call:
    """A list is split before the timing, for each of the inputs that the call will get."""
    if case.ragged.list_lengths:
        _only_op(case, ("norm2",))
        lists = {x.data_ptr(): x.split(case.ragged.list_lengths) for x in inputs}
        norms = torch._foreach_norm if case.ragged.is_each else torch.nn.utils.get_total_norm
        return lambda x: norms(lists[x.data_ptr()])
    op = _only_op(case, ("sum", "mean", "min", "max", "prod"))
    if case.axes != (0,):
        raise UnsupportedError("only along the first axis")
    offsets = torch.from_numpy(offsets_of(case)).to(device)
    if not case.ragged.take_type:
        return lambda x: torch.segment_reduce(x, op, offsets=offsets, unsafe=True)
    take = torch.from_numpy(take_of(case)).to(device)
    if len(case.lengths) != 2 or op not in ("sum", "mean", "max"):
        return lambda x: torch.segment_reduce(x[take], op, offsets=offsets, unsafe=True)
    offsets = offsets.to(take.dtype)
    bag = torch.nn.functional.embedding_bag
    return lambda x: bag(take, x, offsets, mode=op, include_last_offset=True)
