"""Memory, threads and the interpreter's lock."""

import itertools
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from covering import FULL_RUN
from libraries import counting, library_named

import dynreduce


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def device_bytes(name, library):
    if name == "torch-gpu":
        return library.torch.cuda.memory_allocated(), library.torch.cuda.memory_reserved()
    if name == "cupy":
        pool = library.cupy.get_default_memory_pool()
        return pool.used_bytes(), pool.total_bytes()
    return 0, 0


@pytest.mark.parametrize("name", ["numpy", "torch-cpu", "torch-gpu", "cupy"])
def test_many_calls_with_changing_shapes_leave_memory_flat(name):
    library = library_named(name)
    x, long = library.put(counting(40, 100, 200)), library.put(counting(1 << 22))
    # No shape comes twice, and their order is mixed so that the first calls meet every kernel.
    shapes = iter(np.random.default_rng(0).permutation(np.indices((30, 40, 100)).reshape(3, -1).T))

    def call(times):
        for number, (a, b, c) in enumerate(itertools.islice(shapes, times)):
            # The long ones need a workspace.
            dynreduce.sum(x[: a + 1, : b + 1, : c + 64] if number % 500 else long[c:], -1)

    call(20_000)
    host, device = resident_bytes(), device_bytes(name, library)
    calls = 100_000 if FULL_RUN or name in ("torch-gpu", "cupy") else 25_000
    call(calls)
    assert resident_bytes() - host < 10 * calls
    assert device_bytes(name, library) == device


def test_threads_share_the_plans(library):
    x = counting(64, 300)

    def sums_agree(rows):
        part = library.put(x[:rows])
        results = [library.get(dynreduce.sum(part, 1)) for _ in range(20)]
        return all(np.array_equal(result, x[:rows].sum(1)) for result in results)

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(sums_agree, [*range(32, 64)] * 2))


# The other thread can take the lock only when this one gives it up.
WITH_A_WAITING_THREAD = """
import sys, threading, time
import numpy as np, dynreduce

turns = 0
def count_turns():
    global turns
    while True:
        time.sleep(0.001)
        turns += 1

def turns_during(x):
    before = turns
    dynreduce.sum(x, 1)
    return turns - before

sys.setswitchinterval(1000)
threading.Thread(target=count_turns, daemon=True).start()
row = np.ones(1 << 16, np.float32)
compiling = turns_during(np.broadcast_to(row, (64, row.size)))
long = np.lib.stride_tricks.sliding_window_view(np.ones(1 << 17, np.float32), row.size)
turns_during(long)
print(compiling, turns_during(long))
"""


@pytest.mark.needs_compiler
def test_other_threads_run_during_a_compile_and_a_cpu_reduction():
    output = subprocess.check_output(
        [sys.executable, "-c", WITH_A_WAITING_THREAD],
        env=os.environ
        | {"DYNREDUCE_CACHE": "off", "DYNREDUCE_SYSTEM_CACHE": "off", "DYNREDUCE_THREADS": "1"},
    )
    compiling, reducing = map(int, output.split())
    assert compiling > 10
    assert reducing > 10


WITH_A_BUSY_DAEMON = """
import threading, time
import numpy as np, dynreduce

x = np.ones((64, 1 << 16), np.float32)
def reduce_forever():
    while True:
        dynreduce.sum(x, 1)

dynreduce.sum(x, 1)
threading.Thread(target=reduce_forever, daemon=True).start()
time.sleep(0.1)
"""


def test_python_exits_cleanly_while_a_daemon_thread_reduces():
    assert subprocess.run([sys.executable, "-c", WITH_A_BUSY_DAEMON], timeout=60).returncode == 0
