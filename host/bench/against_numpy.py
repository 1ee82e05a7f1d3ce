"""Times dynreduce on one thread beside NumPy, on seeded cases of every operation and type.

Both are called from Python, take turns on the same array, and count with their best round of the
thread's processor time. So a busy machine disturbs the ratio little.
"""

import argparse
import csv
import math
import multiprocessing
import os
import random
import statistics
import sys
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

# Before NumPy loads its BLAS, which would start threads for a norm.
os.environ.update(DYNREDUCE_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np

import dynreduce

TARGET = 1.1
INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
TYPES = ("bool", *INTEGERS, "float16", "float32", "float64")
NAMED = ("sum", "prod", "min", "max", "mean", "var", "std", "all", "any", "count_nonzero")
# What a user of NumPy writes for each operation.
FORMULAS = {
    **{op: f"np.{op}(x, axis)" for op in (*NAMED, "argmin", "argmax")},
    "absmax": "np.abs(x).max(axis)",
    "norm1": "np.abs(x).sum(axis)",
    "norm2": "np.linalg.vector_norm(x, axis=axis) if type(axis) is tuple else norm(x, None, axis)",
    "sumsq": "np.square(x).sum(axis)",
    "rms": "np.sqrt(np.square(x).mean(axis))",
    "prod_nonzero": "np.prod(x, axis, where=x != 0)",
    "logsum": "np.log(x.sum(axis))",
    "logsumexp": "logsumexp(x, axis)",
}
LAYOUTS = ("whole", "rows", "columns", "middle", "ends", "transposed", "sliced", "stepped")
ROUND_SECONDS = 2e-4


class Case(NamedTuple):
    op: str
    dtype: str
    layout: str
    # Of the array that holds the elements. The view takes the slices, and then permutes the axes.
    shape: tuple[int, ...]
    slices: tuple[slice, ...]
    order: tuple[int, ...]
    axis: int | tuple[int, ...] | None
    # For an operation that can stop early: whether it must read every element all the same.
    undecided: bool


class Timing(NamedTuple):
    op: str
    dtype: str
    layout: str
    view: str
    elements: int
    our_us: float
    numpy_us: float

    @property
    def ratio(self) -> float:
        return self.our_us / self.numpy_us


def logsumexp(x: Any, axis: Any) -> Any:
    # Differences of integers would wrap.
    reals = x if x.dtype.kind == "f" else x.astype(float)
    top = reals.max(axis, keepdims=True)
    return np.log(np.exp(reals - top).sum(axis)) + top.squeeze(axis)


def neutral_element(op: str, dtype: str) -> bool | None:
    """The element that leaves the answer open, where any other settles it."""
    if op in ("any", "all"):
        return op == "all"
    extremes = ("min", "max", "argmin", "argmax")
    return op.endswith("min") if dtype == "bool" and op in extremes else None


def lengths_of(draw: random.Random, elements: float, rank: int) -> list[int]:
    """Every way to share the digits of `elements` among the axes is equally likely."""
    cuts = [0, *sorted(draw.random() for _ in range(rank - 1)), 1]
    spare = elements / 2**rank
    return [math.ceil(2 * spare ** (cuts[i + 1] - cuts[i])) for i in range(rank)]


def drawn_case(draw: random.Random, op: str, dtype: str, layout: str, elements: float) -> Case:
    ranks = {"whole": 1, "rows": 2, "columns": 2, "sliced": 2, "stepped": draw.randint(1, 2)}
    rank = ranks.get(layout, 3)
    shape = lengths_of(draw, elements, rank)
    index = [slice(None)] * rank
    order = list(range(rank))
    axes: dict[str, Any] = {"whole": None, "rows": 1, "columns": 0, "middle": 1, "ends": (0, 2)}
    axis = axes.get(layout, draw.choice([None, *range(rank)]))
    if layout == "transposed":
        order = draw.choice([[0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]])
    elif layout == "sliced":
        index[-1] = slice(shape[-1])
        shape[-1] += draw.randint(1, shape[-1])
    elif layout == "stepped":
        step = draw.choice([-1, 2, 3, 4, 9])
        index[-1] = slice(None, None, step)
        shape[-1] *= abs(step)
    undecided = draw.random() < 0.5
    return Case(op, dtype, layout, tuple(shape), tuple(index), tuple(order), axis, undecided)


def cases_of(op: str, dtype: str, options: argparse.Namespace) -> Iterator[Case]:
    """They do not depend on which other operations, types and layouts were asked for."""
    least, most = map(math.log, options.elements)
    for layout in options.layouts:
        # NumPy gives no index over several axes.
        if op.startswith("arg") and layout == "ends":
            continue
        draw = random.Random(f"{options.seed} {op} {dtype} {layout}")
        for number in range(options.draws):
            share = (number + draw.random()) / options.draws
            yield drawn_case(draw, op, dtype, layout, math.exp(least + share * (most - least)))


def array_of(case: Case) -> Any:
    generator = np.random.default_rng(case.shape)
    # Drawing millions of numbers would take longer than timing them.
    count = min(math.prod(case.shape), 100_003)
    neutral = neutral_element(case.op, case.dtype)
    values: Any
    if neutral is not None and case.undecided:
        values = np.full(count, neutral)
    elif neutral is not None or case.dtype == "bool":
        values = generator.random(count) < 0.5
    elif "int" in case.dtype:
        values = generator.integers(0, 2**64, count, np.uint64)
    elif case.op in ("prod", "prod_nonzero", "logsum"):
        # NumPy would crawl through subnormal products, and through logarithms that are NaN.
        values = np.exp(generator.normal(0, 1e-4, count))
    else:
        values = generator.normal(size=count)
    x = np.empty(case.shape, case.dtype)
    x.reshape(-1)[:] = np.resize(values.astype(case.dtype), x.size)
    return x[case.slices].transpose(case.order)


def timing_of(case: Case, rounds: int) -> Timing:
    x = array_of(case)
    names = {"dynreduce": dynreduce, "np": np, "norm": np.linalg.norm, "logsumexp": logsumexp}
    names |= {"x": x, "axis": case.axis}
    statements = (f"dynreduce.{case.op}(x, axis)", FORMULAS[case.op])
    timers = [timeit.Timer(each, timer=time.thread_time, globals=names) for each in statements]
    timers[0].timeit(1)
    best = [timer.timeit(1) for timer in timers]
    for _ in range(rounds):
        for i, timer in enumerate(timers):
            calls = math.ceil(ROUND_SECONDS / best[i])
            best[i] = min(best[i], timer.timeit(calls) / calls)
        # More rounds would not bring such a case near the target.
        if best[1] > 4 * best[0]:
            break
    view = f"{x.shape} by {tuple(stride // x.itemsize for stride in x.strides)}, axis {case.axis}"
    if case.undecided and neutral_element(case.op, case.dtype) is not None:
        view += ", undecided"
    return Timing(case.op, case.dtype, case.layout, view, x.size, best[0] * 1e6, best[1] * 1e6)


def timings_of(job: tuple[str, str, argparse.Namespace]) -> list[Timing]:
    op, dtype, options = job
    with np.errstate(all="ignore"):
        return [timing_of(case, options.rounds) for case in cases_of(op, dtype, options)]


def print_groups(title: str, timings: Sequence[Timing], group_of: Callable[[Timing], str]) -> None:
    groups: dict[str, list[float]] = {}
    for timing in timings:
        groups.setdefault(group_of(timing), []).append(timing.ratio)
    print(f"| {title} | cases | our time over NumPy's | worst | above {TARGET} |")
    print("| --- | --- | --- | --- | --- |")
    for name, ratios in groups.items():
        mean, missed = statistics.geometric_mean(ratios), sum(ratio > TARGET for ratio in ratios)
        print(f"| {name} | {len(ratios)} | {mean:.2f} | {max(ratios):.2f} | {missed} |")
    print()


def print_report(timings: Sequence[Timing], listed: int) -> None:
    print_groups("operation", timings, lambda timing: timing.op)
    print_groups("type", timings, lambda timing: timing.dtype)
    print_groups("layout", timings, lambda timing: timing.layout)
    by_size = sorted(timings, key=lambda timing: timing.elements)
    print_groups("elements", by_size, lambda timing: f"from 1e{int(math.log10(timing.elements))}")
    print_groups("", timings, lambda _: "all")
    print("| the worst cases | µs | NumPy, µs | ratio |\n| --- | --- | --- | --- |")
    for timing in sorted(timings, key=lambda timing: -timing.ratio)[:listed]:
        times = f"{timing.our_us:.1f} | {timing.numpy_us:.1f} | {timing.ratio:.2f}"
        print(f"| {timing.op} of {timing.dtype} {timing.view} | {times} |")


def parsed_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, names in (("--ops", tuple(FORMULAS)), ("--types", TYPES), ("--layouts", LAYOUTS)):
        parser.add_argument(flag, nargs="+", choices=names, default=names)
    parser.add_argument("--elements", nargs=2, type=float, default=(1e4, 1e7), help="from, to")
    parser.add_argument("--draws", type=int, default=3, help="for each operation, type and layout")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--processes", type=int, default=1, help="each has one thread")
    parser.add_argument("--list", type=int, default=20, help="so many of the worst cases")
    parser.add_argument("--csv", type=argparse.FileType("w"), help="gets a row for each case")
    options = parser.parse_args()
    if min(options.draws, options.rounds, options.processes, *options.elements) < 1:
        parser.error("--draws, --rounds, --processes and --elements must be 1 or more")
    return options


def main() -> None:
    options = parsed_options()
    file, options.csv = options.csv, None
    jobs = [(op, dtype, options) for op in options.ops for dtype in options.types]
    timings: list[Timing] = []
    with multiprocessing.Pool(options.processes) as pool:
        for done, part in enumerate(pool.imap(timings_of, jobs), 1):
            timings += part
            if sys.stderr.isatty():
                print(f"{done} of {len(jobs)} operations and types", end="\r", file=sys.stderr)
    if not timings:
        sys.exit("NumPy has none of these cases")
    if file:
        csv.writer(file).writerows([Timing._fields, *timings])
    print(f"NumPy {np.__version__}, seed {options.seed}\n")
    print_report(timings, options.list)


if __name__ == "__main__":
    main()
