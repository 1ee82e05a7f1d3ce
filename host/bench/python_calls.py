"""Times the host's share of a repeated call from Python, beside that of torch.sum.

On a GPU the calls only queue work, and the queue is drained before it can fill.
"""

import argparse
import statistics
import timeit
from typing import Any

import torch

import dynreduce

CASES = (
    ((64, 64), 1),
    ((64, 64), None),
    ((32, 4096), 1),
    ((4096, 4096), 1),
    ((4096, 4096), 0),
    ((4096, 4096), None),
    ((32, 64, 56, 56), (0, 2, 3)),
    ((8, 131072), 1),
)
CALLS = 100


def microseconds(x: Any, axis: Any, rounds: int) -> list[float]:
    """The medians for dynreduce and PyTorch, which take turns so that both meet the same noise."""
    names = {"dynreduce": dynreduce, "torch": torch, "x": x}
    arguments = "x" if axis is None else f"x, {axis}"
    timers = [
        timeit.Timer(f"{module}.sum({arguments})", globals=names)
        for module in ("dynreduce", "torch")
    ]
    times: list[list[float]] = [[], []]
    for _ in range(rounds):
        for timer, its_times in zip(timers, times, strict=True):
            its_times.append(timer.timeit(CALLS) / CALLS * 1e6)
            if x.is_cuda:
                torch.cuda.synchronize(x.device)
    return [statistics.median(its_times) for its_times in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--rounds", type=int, default=31)
    arguments = parser.parse_args()

    on_gpu = torch.device(arguments.device).type == "cuda"
    name = torch.cuda.get_device_name(arguments.device) if on_gpu else "the CPU"
    print(f"PyTorch {torch.__version__} on {name}\n")
    print("| shape | axis | dynreduce.sum, µs | torch.sum, µs | ratio |")
    print("| --- | --- | --- | --- | --- |")
    # On the CPU a call includes its work, which only the smallest shapes do not drown in.
    for shape, axis in CASES if on_gpu else CASES[:2]:
        x = torch.randn(shape, device=arguments.device)
        ours, theirs = microseconds(x, axis, arguments.rounds)
        print(f"| {shape} | {axis} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
