"""Times the CPU's general path, which serves where there is no compiler, beside NumPy.

It prints our time over NumPy's for large packed arrays, each the least of some rounds.
"""

import argparse
import os
import statistics
import time
import timeit
import warnings
from typing import Any

import numpy as np

ELEMENTS = 1 << 24
# Each has a shape and an axis.
LAYOUTS = {
    "all": ((ELEMENTS,), None),
    "rows of 4096": ((ELEMENTS // 4096, 4096), 1),
    "rows of 256": ((ELEMENTS // 256, 256), 1),
    "rows of 128": ((ELEMENTS // 128, 128), 1),
    "rows of 16": ((ELEMENTS // 16, 16), 1),
    "4096 columns": ((ELEMENTS // 4096, 4096), 0),
    "64 columns": ((ELEMENTS // 64, 64), 0),
    "4 rows": ((4, ELEMENTS // 4), 0),
}
FLOATS = ("float32", "float64")
NUMBERS = (*FLOATS, "float16", "int64", "int32", "int16", "uint8")
# Our call, what a user of NumPy writes for it, and the types.
CALLS = (
    ("sum(x, a)", "x.sum(a)", (*NUMBERS, "bool")),
    ("mean(x, a)", "x.mean(a)", ("float32", "int64", "uint8")),
    ("max(x, a)", "x.max(a)", NUMBERS),
    ("argmax(x, a)", "x.argmax(a)", NUMBERS),
    ("prod(x, a)", "x.prod(a)", ("float32", "int64")),
    ("var(x, a)", "x.var(a)", (*FLOATS, "int32")),
    ("norm2(x, a)", "np.sqrt((x * x).sum(a))", FLOATS),
    ("logsumexp(x, a)", "np.log(np.exp(x - x.max(a, keepdims=True)).sum(a))", FLOATS),
    ("count_nonzero(x, a)", "np.count_nonzero(x, a)", ("float32", "bool")),
    # NumPy stops at the first element that settles these, which here is among the first few.
    ("any(x, a)", "x.any(a)", ("bool",)),
    ("all(x, a)", "x.all(a)", ("bool",)),
    ("argmax(m, a)", "m.argmax(a)", ("bool",)),
    ("max(x, a, nan='omit')", "np.nanmax(x, a)", ("float32",)),
    ("sum(x, a, where=m)", "x.sum(a, where=m)", ("float32",)),
    ("mean(x, a, weights=x)", "np.average(x, a, x)", FLOATS),
    (
        "softmax(x, a)",
        "(e := np.exp(x - x.max(a, keepdims=True))) / e.sum(a, keepdims=True)",
        FLOATS,
    ),
    (
        "layer_norm(x, a)",
        "(x - x.mean(a, keepdims=True)) / np.sqrt(x.var(a, keepdims=True) + 1e-5)",
        ("float32",),
    ),
)
TARGET = 3


def values_of(dtype: str, noise: Any) -> Any:
    """Floats lie around 1, so that no product becomes subnormal."""
    if dtype.startswith("float"):
        return (1 + (noise - 0.5) / 1024).astype(dtype)
    return noise < 0.5 if dtype == "bool" else (noise * 100).astype(dtype)


def ratio_of(statements: tuple[str, str], names: dict[str, Any], rounds: int, clock: Any) -> float:
    timers = [timeit.Timer(statement, timer=clock, globals=names) for statement in statements]
    times = [[timer.timeit(1) for timer in timers] for _ in range(rounds)]
    ours, theirs = map(min, zip(*times, strict=True))
    return float(ours / theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", default="1", help="ours; NumPy has one (default: 1)")
    parser.add_argument("--calls", nargs="*", default=[""], help="only those that start so")
    options = parser.parse_args()
    os.environ.update(
        DYNREDUCE_CXX="/nonexistent",
        DYNREDUCE_CACHE="off",
        DYNREDUCE_SYSTEM_CACHE="off",
        DYNREDUCE_THREADS=options.threads,
    )
    import dynreduce

    warnings.simplefilter("ignore")
    # With one thread, processor time is not disturbed by other programs.
    clock = time.process_time if options.threads == "1" else time.perf_counter
    noise = np.random.default_rng(0).random(ELEMENTS, np.float32)
    print(f"| call | type | {' | '.join(LAYOUTS)} |\n{'| --- ' * (2 + len(LAYOUTS))}|")
    ratios = []
    for ours, theirs, dtypes in CALLS:
        for dtype in dtypes if ours.startswith(tuple(options.calls)) else ():
            x = values_of(dtype, noise)
            for shape, axis in LAYOUTS.values():
                names = {"np": np, "dynreduce": dynreduce, "a": axis, "x": x.reshape(shape)}
                names["m"] = (noise < 0.9).reshape(shape)
                ratios.append(ratio_of((f"dynreduce.{ours}", theirs), names, options.rounds, clock))
            row = " | ".join(f"{ratio:.2f}" for ratio in ratios[-len(LAYOUTS) :])
            print(f"| `{ours}` | {dtype} | {row} |", flush=True)
    print(
        f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}; "
        f"{sum(ratio <= TARGET for ratio in ratios)} of {len(ratios)} are within {TARGET}."
    )


if __name__ == "__main__":
    main()
