"""Times the host's share of a repeated call from Python, beside that of PyTorch's own.

On a GPU the calls only queue work, and the queue is drained before it can fill.
"""

import argparse
import contextlib
import statistics
import timeit
from collections.abc import Sequence
from typing import Any

import torch

import dynreduce
import dynreduce.torch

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
# Our call, and what a user of PyTorch writes for it.
TRANSFORMS = (
    ("softmax(x, -1)", "F.softmax(x, -1)"),
    ("log_softmax(x, -1)", "F.log_softmax(x, -1)"),
    ("softmax(x, -1, where=m)", "F.softmax(x.where(m, -torch.inf), -1)"),
    ("rms_norm(x, weight=w)", "F.rms_norm(x, shape, w, 1e-6)"),
    ("layer_norm(x)", "F.layer_norm(x, shape)"),
    ("layer_norm(x, weight=w, bias=b)", "F.layer_norm(x, shape, w, b)"),
    ("cross_entropy(x, t)", "F.cross_entropy(x, t, reduction='none')"),
)
TRANSFORM_SHAPES = ((2, 16), (1024, 768), (8, 131072))
# PyTorch's own calls, with and without dynreduce.torch. It declines the last two.
ENABLED = (
    "x.sum(1)",
    "x.mean()",
    "x.max(1)",
    "x.softmax(1)",
    "F.layer_norm(x, shape, w, b)",
    "F.rms_norm(x, shape, w)",
    "F.batch_norm(x, mean, var, w, b, True)",
    "F.batch_norm(x, mean, var, w, b, False)",
    "aten.native_layer_norm_backward(x, x, shape, row, row, w, b, [True] * 3)",
    "x + x",
    "z.sum(1)",
    "z.mean(1)",
)
CALLS = 100
# Our call on a list, and what a user of PyTorch writes for it. The last pair is one call, with and
# without dynreduce.torch.
LISTS = (
    ("dynreduce.norm2(xs)", "torch.linalg.vector_norm(torch.stack(torch._foreach_norm(xs)))"),
    ("dynreduce.norm2(xs, each=True)", "torch._foreach_norm(xs)"),
    ("torch.nn.utils.get_total_norm(xs)",) * 2,
)
LIST_LENGTHS = (20, 2000)
# For the norm of the longest list.
LIST_TARGET_MICROSECONDS = 500


def microseconds(
    statements: Sequence[str],
    arrays: dict[str, Any],
    rounds: int,
    enable: bool = False,
    calls: int = CALLS,
) -> list[float]:
    """The medians for dynreduce and PyTorch, which take turns so that both meet the same noise."""
    names = {"dynreduce": dynreduce, "torch": torch, "F": torch.nn.functional, **arrays}
    x = arrays["x"]
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    times: list[list[float]] = [[], []]
    for _ in range(rounds):
        for timer, its_times in zip(timers, times, strict=True):
            is_enabled = enable and timer is timers[0]
            with dynreduce.torch.enabled() if is_enabled else contextlib.nullcontext():
                timer.timeit(5)
                its_times.append(timer.timeit(calls) / calls * 1e6)
            if x.is_cuda:
                torch.cuda.synchronize(x.device)
    return [statistics.median(its_times) for its_times in times]


def print_sums(device: str, on_gpu: bool, rounds: int) -> None:
    print("| shape | axis | dynreduce.sum, µs | torch.sum, µs | ratio |")
    print("| --- | --- | --- | --- | --- |")
    # On the CPU a call includes its work, which only the smallest shapes do not drown in.
    for shape, axis in CASES if on_gpu else CASES[:2]:
        call = "sum(x)" if axis is None else f"sum(x, {axis})"
        arrays = {"x": torch.randn(shape, device=device)}
        ours, theirs = microseconds((f"dynreduce.{call}", f"torch.{call}"), arrays, rounds)
        print(f"| {shape} | {axis} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |")


def print_transforms(device: str, on_gpu: bool, rounds: int) -> None:
    print("| shape | call | µs | in PyTorch | µs | ratio |")
    print("| --- | --- | --- | --- | --- | --- |")
    for shape in TRANSFORM_SHAPES if on_gpu else TRANSFORM_SHAPES[:1]:
        x = torch.randn(shape, device=device)
        arrays = {"x": x, "w": x[0] + 1, "b": x[0] - 1, "m": x > 0, "t": x.argmax(1)}
        for call, other in TRANSFORMS:
            statements = (f"dynreduce.{call}", other)
            ours, theirs = microseconds(statements, {**arrays, "shape": shape[1:]}, rounds)
            cells = f"`{call}` | {ours:.1f} | `{other}` | {theirs:.1f} | {ours / theirs:.2f}"
            print(f"| {shape} | {cells} |")


def print_enabled(device: str, on_gpu: bool, rounds: int) -> None:
    x = torch.randn((64, 64) if on_gpu else TRANSFORM_SHAPES[0], device=device)
    w, b, mean, var = torch.ones(4, x.shape[1], device=device)
    arrays = {"x": x, "z": x.cfloat(), "w": w, "b": b, "mean": mean, "var": var}
    arrays |= {"row": x[:, :1].clone(), "shape": x.shape[1:], "aten": torch.ops.aten}
    print(f"| call on {tuple(x.shape)} | enabled, µs | disabled, µs | difference |")
    print("| --- | --- | --- | --- |")
    for call in ENABLED:
        ours, theirs = microseconds((call, call), arrays, rounds, enable=True)
        print(f"| `{call}` | {ours:.1f} | {theirs:.1f} | {ours - theirs:+.1f} |")


def print_lists(device: str, on_gpu: bool, rounds: int) -> None:
    print("| tensors | call | µs | in PyTorch | µs | ratio |")
    print("| --- | --- | --- | --- | --- | --- |")
    for count in LIST_LENGTHS:
        longest = 4096 if on_gpu else 16
        xs = [torch.randn(1 + number * 37 % longest, device=device) for number in range(count)]
        for call, other in LISTS:
            arrays = {"x": xs[0], "xs": xs}
            ours, theirs = microseconds((call, other), arrays, rounds, call == other, calls=5)
            name = f"`{call}`, enabled" if call == other else f"`{call}`"
            cells = f"{name} | {ours:.1f} | `{other}` | {theirs:.1f} | {ours / theirs:.2f}"
            print(f"| {count} | {cells} |")
    print(f"\nThe target for the norm of {LIST_LENGTHS[-1]} is {LIST_TARGET_MICROSECONDS} µs.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--rounds", type=int, default=31)
    arguments = parser.parse_args()

    on_gpu = torch.device(arguments.device).type == "cuda"
    name = torch.cuda.get_device_name(arguments.device) if on_gpu else "the CPU"
    print(f"PyTorch {torch.__version__} on {name}\n")
    print_sums(arguments.device, on_gpu, arguments.rounds)
    print()
    print_transforms(arguments.device, on_gpu, arguments.rounds)
    print()
    print_enabled(arguments.device, on_gpu, arguments.rounds)
    print()
    print_lists(arguments.device, on_gpu, arguments.rounds)


if __name__ == "__main__":
    main()
