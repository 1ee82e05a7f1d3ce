"""Usage: python3 tests/compat/cudnn_speedup.py [f32] [f16] [f64]

Times the reduction sweep in one cuDNN program, without and with libdynreduce_cudnn.so preloaded.
A time is the mean of 20 calls, made back to back and finished, after one that warms up.
"""

import dataclasses
import itertools
import os
import statistics
import sys

import numpy as np
from cudnn_calls import TYPES, Call, make_on_gpu

LENGTHS = (64, 3, 280, 81)


def sweep(dtype):
    a = np.random.default_rng(0).uniform(-1, 1, LENGTHS).astype(TYPES[dtype][1])
    shapes = list(itertools.product(*((length, 1) for length in LENGTHS)))[1:]
    return [
        Call(op, a, shape, dtype, dtype, "f64" if dtype == "f64" else "f32", timed_repeats=20)
        for op in ("ADD", "AVG", "NORM1", "NORM2")
        for shape in shapes
    ]


def times(calls, preloaded):
    replies = make_on_gpu(calls, preloaded)
    assert all(reply.status == 0 for reply in replies)
    return [reply.time_us for reply in replies]


def report(dtype):
    calls = sweep(dtype)
    gains = []
    for call, theirs, ours in zip(calls, times(calls, False), times(calls, True), strict=True):
        gains.append(theirs / ours)
        shape = "x".join(map(str, call.c_lengths))
        print(f"{dtype} {call.op} {shape} {theirs:.1f} {ours:.1f} {gains[-1]:.2f}")
    mean = statistics.geometric_mean(gains)
    print(f"{dtype}: geometric mean {mean:.2f}, from {min(gains):.2f} to {max(gains):.2f}")


def main(dtypes):
    # This compiles our kernels side by side.
    calls = [dataclasses.replace(c, timed_repeats=0) for dtype in dtypes for c in sweep(dtype)]
    make_on_gpu(calls, True, min(12, len(os.sched_getaffinity(0))))
    print("type operation C cudnn_us dynreduce_us speed-up")
    for dtype in dtypes:
        report(dtype)


if __name__ == "__main__":
    main(sys.argv[1:] or ["f32", "f16", "f64"])
