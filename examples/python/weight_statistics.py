"""Prints each weight's per-channel absmax and its norm, as a quantiser needs them.

    python weight_statistics.py model.safetensors

dynreduce reads a weight once for both. It needs the package safetensors, and either torch, whose
time is then printed beside ours, or ml_dtypes.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from safetensors import SafetensorError, safe_open

import dynreduce

HAS_PYTORCH = find_spec("torch") is not None
if HAS_PYTORCH:
    import torch
else:
    import ml_dtypes  # noqa: F401 (it gives NumPy bfloat16)

Statistics = tuple[Any, Any]


def with_dynreduce(weight: Any, axes: tuple[int, ...]) -> Statistics:
    absmax, norms = dynreduce.reduce(weight, ("absmax", "norm2"), axes, dtype="float32")
    return absmax, dynreduce.norm2(norms)


def with_pytorch(weight: Any, axes: tuple[int, ...]) -> Statistics:
    if weight.itemsize in (1, 8):
        weight = weight.float()
    absmax = weight.abs().amax(axes).float()
    return absmax, torch.linalg.vector_norm(weight, dtype=torch.float32)


def timed(
    compute: Callable[[Any, tuple[int, ...]], Statistics], weight: Any, axes: tuple[int, ...]
) -> tuple[Statistics, float]:
    """The result, and the median of a few runs in microseconds, which leaves out any compile."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        result = compute(weight, axes)
        if HAS_PYTORCH and weight.is_cuda:
            torch.cuda.synchronize(weight.device)
        times.append(time.perf_counter() - start)
    return result, 1e6 * statistics.median(times)


def report(name: str, weight: Any, channel_axis: int, shown: int) -> tuple[float, float]:
    """Returns the two times."""
    print(name, tuple(weight.shape))
    # A bias or a scale counts as one channel.
    weight = weight if weight.ndim > 1 else weight.reshape((-1, 1) if channel_axis else (1, -1))
    axes = tuple(axis for axis in range(weight.ndim) if axis != channel_axis % weight.ndim)
    (absmax, norm), ours = timed(with_dynreduce, weight, axes)
    channels = " ".join(f"{value:.4g}" for value in absmax[: shown or None].tolist())
    more = f" ... (largest {absmax.max():.4g})" if 0 < shown < len(absmax) else ""
    print(f"  absmax {channels}{more}")
    print(f"  norm   {norm:.6g} in {ours:.0f} us")
    if not HAS_PYTORCH:
        return ours, 0

    (their_absmax, their_norm), theirs = timed(with_pytorch, weight, axes)
    if not torch.allclose(absmax, their_absmax, rtol=0, atol=0, equal_nan=True):
        sys.exit(f"{name}: PyTorch finds another absmax")
    print(f"  PyTorch gives {their_norm:.6g} in {theirs:.0f} us")
    return ours, theirs


def main() -> None:
    device = "cuda" if HAS_PYTORCH and torch.cuda.is_available() else "cpu"
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", help="a model's .safetensors file")
    parser.add_argument("--device", default=device, choices=sorted({"cpu", device}))
    parser.add_argument("--channel-axis", type=int, choices=(0, -1), default=0)
    parser.add_argument("--channels", type=int, default=6, help="how many to print; 0 for all")
    arguments = parser.parse_args()

    try:
        file = safe_open(arguments.file, "pt" if HAS_PYTORCH else "np", arguments.device)
    except (OSError, SafetensorError) as error:
        parser.error(f"cannot read {arguments.file}: {error}")
    times = []
    for name in file.keys():  # noqa: SIM118 (it is no dict)
        weight = file.get_tensor(name)
        if "float" in str(weight.dtype) and 0 not in weight.shape:
            times.append(report(name, weight, arguments.channel_axis, arguments.channels))
    ours, theirs = (sum(each[side] for each in times) / 1000 for side in (0, 1))
    beside = f"PyTorch takes {theirs:.2f} ms" if HAS_PYTORCH else "PyTorch is not installed"
    print(f"{len(times)} weights on {arguments.device} in {ours:.2f} ms; {beside}")


if __name__ == "__main__":
    main()
