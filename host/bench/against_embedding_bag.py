"""Times bags on the CPU beside PyTorch's embedding_bag, on the very same table.

It prints our time over PyTorch's for each kind of shape. docs/benchmark.md has the method.
"""

import argparse
import itertools
import math
import os
import statistics
import time
from collections.abc import Callable

import torch
from torch.nn import functional

import dynreduce

Call = Callable[[torch.Tensor], torch.Tensor]

ROW_BYTES = (64, 256, 1024)
MEAN_LENGTHS = (1, 4, 20, 100)


def calls_for(
    mode: str, table: torch.Tensor, offsets: torch.Tensor, check: bool
) -> tuple[Call, Call]:
    op = "sum" if mode == "weighted" else mode
    weights = torch.rand(int(offsets[-1])).to(table.dtype) if mode == "weighted" else None
    operands = {} if weights is None else {"weights": weights[:, None]}
    reduce = getattr(dynreduce, op)
    return (
        lambda take: reduce(table, 0, offsets=offsets, take=take, empty=0, check=check, **operands),
        lambda take: functional.embedding_bag(
            take, table, offsets, mode=op, per_sample_weights=weights, include_last_offset=True
        ),
    )


def ratio_of(
    mode: str, table: torch.Tensor, mean_length: int, options: argparse.Namespace
) -> float:
    bags = (16 << 20) // (table[0].nbytes + 128) // mean_length
    offsets = functional.pad(torch.randint(1, 2 * mean_length, (bags,)).cumsum(0), (1, 0))
    calls = calls_for(mode, table, offsets, options.check)
    clock = time.thread_time if options.threads == 1 else time.perf_counter
    best = [math.inf, math.inf]
    for _, (number, call) in itertools.product(range(options.rounds), enumerate(calls)):
        # New positions each time, or a large table's rows would come from the cache.
        takes = torch.randint(len(table), (3, int(offsets[-1])))
        if options.threads > 1:
            time.sleep(0.02)  # The other library's threads spin for a while.
        for take in takes:
            start = clock()
            call(take)
            best[number] = min(best[number], clock() - start)
    return best[0] / best[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    modes = ["sum", "weighted", "mean", "max"]
    types = ["float32", "bfloat16", "float16"]
    parser.add_argument("--modes", nargs="+", choices=modes, default=modes)
    parser.add_argument("--types", nargs="+", choices=types, default=types)
    parser.add_argument("--megabytes", nargs="+", type=float, default=[0.5, 8, 256])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--check", action="store_true", help="check offsets and positions")
    options = parser.parse_args()
    os.environ["DYNREDUCE_THREADS"] = str(options.threads)
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)

    print(f"rows of {ROW_BYTES} bytes, each with bags of about {MEAN_LENGTHS}")
    ratios: dict[tuple[str, float], list[float]] = {}
    for type_name, megabytes in itertools.product(options.types, options.megabytes):
        piece = torch.randn(1 << 16).to(getattr(torch, type_name))
        elements = piece.repeat(math.ceil(megabytes * 2**20 / piece.nbytes))
        for mode in options.modes:
            own = [
                ratio_of(mode, elements.view(-1, row_bytes // piece.itemsize), length, options)
                for row_bytes, length in itertools.product(ROW_BYTES, MEAN_LENGTHS)
            ]
            ratios.setdefault((mode, megabytes), []).extend(own)
            print(f"{mode:8} {type_name:8} {megabytes:5} MB ", *(f"{ratio:.2f}" for ratio in own))
    for (mode, megabytes), own in ratios.items():
        print(f"{mode:8} {megabytes:5} MB  {statistics.geometric_mean(own):.2f} ({max(own):.2f})")


if __name__ == "__main__":
    main()
