"""Times dynreduce.distributed.reduce beside a local reduction and a hand-made all_reduce.

It starts its ranks on this machine, each with one CPU thread or a GPU of its own. The three take
turns, and each figure is rank 0's median, from a barrier until the result is there.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

import dynreduce

sharded = dynreduce.distributed.reduce


class Case(NamedTuple):
    name: str
    local: Callable[[], Any]
    # Takes what `local` gives.
    by_hand: Callable[[Any], Any]
    ours: Callable[[], Any]


def summed(x: Any) -> Any:
    dist.all_reduce(x)
    return x


def norm_case(name: str, x: Any) -> Case:
    return Case(
        name,
        lambda: dynreduce.sumsq(x),
        lambda squares: summed(squares).sqrt(),
        lambda: sharded(x, "norm2"),
    )


def list_case(name: str, tensors: list[Any]) -> Case:
    return Case(
        name,
        lambda: dynreduce.sumsq(tensors),
        lambda squares: summed(squares).sqrt(),
        lambda: sharded(tensors, "norm2"),
    )


def statistics_case(name: str, x: Any) -> Case:
    def by_hand(sums: Any) -> Any:
        mean, squares = summed(torch.stack(sums)) / (x[:, 0].numel() * dist.get_world_size())
        return mean, squares - mean * mean

    return Case(
        name,
        lambda: dynreduce.reduce(x, ("sum", "sumsq"), (0, 2, 3)),
        by_hand,
        lambda: sharded(x, ("mean", "var"), (0, 2, 3)),
    )


def argmax_case(name: str, x: Any) -> Case:
    def by_hand(local: Any) -> Any:
        best = local[0].clone()
        dist.all_reduce(best, dist.ReduceOp.MAX)
        indices = torch.where(local[0] == best, local[1] + dist.get_rank() * x.shape[1], 2**62)
        dist.all_reduce(indices, dist.ReduceOp.MIN)
        return indices

    return Case(
        name,
        lambda: dynreduce.max(x, 1, indices=True),
        by_hand,
        lambda: sharded(x, "argmax", 1, shard_axis=1),
    )


def columns_case(name: str, x: Any) -> Case:
    return Case(name, lambda: dynreduce.sum(x, 0), summed, lambda: sharded(x, "sum", 0))


def cases(device: str) -> Iterator[Case]:
    def normal(*shape: int) -> Any:
        return torch.randn(shape, device=device)

    yield norm_case("norm2 of 1,024", normal(1024))
    yield norm_case("norm2 of 2^24", normal(2**24))
    yield list_case("norm2 of 300 tensors of 2^16", [normal(256, 256) for _ in range(300)])
    yield statistics_case("mean and var of (16, 256, 28, 28)", normal(16, 256, 28, 28))
    yield argmax_case("argmax of (64, 32768)", normal(64, 32768))
    yield columns_case("sum of (16, 2^20)", normal(16, 2**20))


def measure(case: Case, device: str, repeats: int) -> list[float]:
    calls: tuple[Callable[[], Any], ...] = (
        case.local,
        lambda: case.by_hand(case.local()),
        case.ours,
    )
    torch.testing.assert_close(calls[2](), calls[1](), rtol=1e-4, atol=1e-4)
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats):
        for call, its_times in zip(calls, times, strict=True):
            dist.barrier()
            wait()
            start = time.perf_counter()
            call()
            wait()
            its_times.append(1e6 * (time.perf_counter() - start))
    return [statistics.median(each) for each in times]


def run_rank(rank: int, flags: argparse.Namespace, folder: str) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(rank)
    device = "cuda" if flags.backend == "nccl" else "cpu"
    if device == "cuda":
        torch.cuda.set_device(rank)
    address = f"file://{folder}/store"
    gpu = torch.device("cuda", rank) if device == "cuda" else None
    dist.init_process_group(
        flags.backend, address, rank=rank, world_size=flags.ranks, device_id=gpu
    )
    if rank == 0:
        print(f"PyTorch {torch.__version__}, {flags.backend}, ranks: {flags.ranks}\n")
        print("| each rank's piece | local, µs | by hand, µs | dynreduce, µs | ratio |")
        print("| --- | --- | --- | --- | --- |")
    for case in cases(device):
        local, by_hand, ours = measure(case, device, flags.repeats)
        if rank == 0:
            row = (
                f"| {case.name} | {local:.0f} | {by_hand:.0f} | {ours:.0f} | {ours / by_hand:.2f} |"
            )
            print(row, flush=True)
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=("gloo", "nccl"), default="gloo")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=50)
    flags = parser.parse_args()
    if min(flags.ranks, flags.repeats) < 1:
        parser.error("--ranks and --repeats must be at least 1")
    os.environ["DYNREDUCE_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        start = torch.multiprocessing.start_processes
        start(run_rank, (flags, folder), flags.ranks, start_method="fork")


if __name__ == "__main__":
    main()
