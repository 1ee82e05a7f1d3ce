"""Thread limits and signals, each in a Python of its own."""

import os
import select
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from libraries import library_named

# Without an interruption the work here takes hours, so a loaded machine may have plenty of time.
PATIENCE = 60

PRELUDE = """
import os, signal, sys, time
from pathlib import Path
import numpy as np, dynreduce

signal.signal(signal.SIGINT, signal.default_int_handler)

def workers_after_a_sum():
    assert dynreduce.sum(np.ones(1 << 22)) == 1 << 22
    names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    return names.count("dynreduce\\n")
"""


@contextmanager
def python(code, **variables):
    limits = ("DYNREDUCE_THREADS", "OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "MKL_NUM_THREADS")
    inherited = {name: value for name, value in os.environ.items() if name not in limits}
    # A test that turns the user's database off means to compile, also in a wheel that has kernels.
    if variables.get("DYNREDUCE_CACHE") == "off":
        inherited["DYNREDUCE_SYSTEM_CACHE"] = "off"
    with subprocess.Popen(
        [sys.executable, "-u", "-c", PRELUDE + code],
        env=inherited | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def words_printed(code, **variables):
    with python(code, **variables) as process:
        output, errors = process.communicate(timeout=5 * PATIENCE)
    assert process.returncode == 0, errors
    return output.split()


@pytest.mark.parametrize("value", ["1", "1,4"])
def test_openmps_limit_is_kept(value):
    assert words_printed("print(workers_after_a_sum())", OMP_NUM_THREADS=value) == ["0"]


LIMITED_BY_PYTORCH = """
def wait_for_a_worker():
    # A worker takes its name once it runs.
    return any(workers_after_a_sum() for _ in range(200))

if not wait_for_a_worker():
    sys.exit(print("alone"))
import torch

class Workers(torch.utils.data.Dataset):
    def __len__(self):
        return 1
    def __getitem__(self, index):
        before = len(os.listdir("/proc/self/task"))
        workers_after_a_sum()
        started = len(os.listdir("/proc/self/task")) - before
        torch.set_num_threads(2)
        return started, wait_for_a_worker()

loader = torch.utils.data.DataLoader(Workers(), None, num_workers=1, multiprocessing_context="fork")
print(*next(iter(loader)))
"""


def test_a_data_loaders_worker_keeps_to_pytorchs_limit_as_it_changes():
    library_named("torch-cpu")
    printed = words_printed(LIMITED_BY_PYTORCH)
    if printed == ["alone"]:
        pytest.skip("this machine allows only one thread")
    assert printed == ["0", "True"]


ON_TENSORS = """
import re, torch
x = torch.from_numpy(np.random.default_rng(0).random(1 << 21))
sums = set()
def threads_started_under(limit):
    torch.set_num_threads(limit)
    before = set(os.listdir("/proc/self/task"))
    sums.update(dynreduce.sum(x).item() for _ in range(3))
    return len(set(os.listdir("/proc/self/task")) - before)
spins = re.search(r"/lib(omp|iomp5)\\b", Path("/proc/self/maps").read_text()) is not None
# First our own worker starts, and then PyTorch's.
print(threads_started_under(1), threads_started_under(2) == spins)
if os.fork() == 0:
    print(threads_started_under(2), len(sums))
    os._exit(0)
os.wait()
"""


def test_tensors_borrow_pytorchs_threads_where_they_spin_and_are_enough():
    library_named("torch-cpu")
    printed = words_printed(ON_TENSORS, DYNREDUCE_THREADS=2, KMP_BLOCKTIME=1)
    assert printed == ["1", "True", "1", "1"]


ENDLESS = """
windows = np.lib.stride_tricks.sliding_window_view(np.ones(1 << 21), 1 << 20)
x = np.broadcast_to(windows, (128, *windows.shape))
class Late(Exception):
    pass
def give_up(*_):
    if sys._getframe(1).f_code.co_name == "run":
        raise Late
signal.signal(signal.SIGALRM, give_up)
signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
try:
    dynreduce.sum(x, (0, 2))
except Late:
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(dynreduce.sum(x[:2, :4], (0, 2))[3])
"""


@pytest.mark.parametrize("threads", [1, 3])
def test_a_handler_that_raises_stops_a_reduction_whose_every_task_is_long(threads):
    assert words_printed(ENDLESS, DYNREDUCE_THREADS=threads) == [str(2.0**21)]


UNDER_FIRE = """
row = np.random.default_rng(0).random(1 << 16, np.float32)
x = np.broadcast_to(row, (1 << 14, row.size))
calls = 0
def count(*_):
    global calls
    calls += 1
signal.signal(signal.SIGINT, count)
print("ready")
disturbed = dynreduce.var(x)
during = calls
signal.signal(signal.SIGINT, signal.SIG_IGN)
print(during, disturbed == dynreduce.var(x))
"""


def test_a_handler_that_returns_spoils_neither_a_compile_nor_a_reduction():
    with python(UNDER_FIRE, DYNREDUCE_CACHE="off") as process:
        assert process.stdout.readline() == "ready\n"
        # To the whole process group, as a terminal sends it.
        while not select.select([process.stdout], [], [], 0.02)[0]:
            os.killpg(process.pid, signal.SIGINT)
        output, errors = process.communicate(timeout=PATIENCE)
    assert output, errors
    calls, same = output.split()
    assert int(calls) > 3
    assert same == "True"


@pytest.fixture
def stuck_compiler(tmp_path):
    """Variables for a compiler that never ends, and a pipe that stays open while it runs."""
    pipe, compiler, temporary = tmp_path / "pipe", tmp_path / "compiler", tmp_path / "tmp"
    os.mkfifo(pipe)
    temporary.mkdir()
    compiler.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && exit\n'
        'trap "" TERM\ntouch "$TMPDIR/part.o"\nexec >"$PIPE"\nsleep 600 &\necho started\nwait\n'
    )
    compiler.chmod(0o700)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as reader:
        variables = {"DYNREDUCE_CACHE": "off", "DYNREDUCE_CXX": compiler, "TMPDIR": temporary}
        yield variables | {"PIPE": pipe}, reader


def next_bytes(reader):
    assert select.select([reader], [], [], PATIENCE)[0]
    return reader.read(100)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_during_a_compile_leaves_no_compiler_and_no_folder(stuck_compiler, name):
    variables, reader = stuck_compiler
    code = "signal.signal(signal.SIGHUP, signal.SIG_DFL); dynreduce.sum(np.ones(3))"
    with python(code, **variables) as process:
        assert next_bytes(reader) == b"started\n"
        process.send_signal(getattr(signal, name))
        errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == -getattr(signal, name)
    assert ("KeyboardInterrupt" in errors) == (name == "SIGINT")
    assert next_bytes(reader) == b""
    assert list(variables["TMPDIR"].iterdir()) == []


FORKS_AND_DIES = """
def fork_and_die(*_):
    if os.fork() == 0:
        os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(600)
        os._exit(0)
signal.signal(signal.SIGUSR1, fork_and_die)
dynreduce.sum(np.ones(3))
"""


def test_a_forked_child_does_not_keep_its_dead_parents_compiler_alive(stuck_compiler):
    variables, reader = stuck_compiler
    with python(FORKS_AND_DIES, **variables) as process:
        try:
            assert next_bytes(reader) == b"started\n"
            process.send_signal(signal.SIGUSR1)
            assert next_bytes(reader) == b""
            assert list(variables["TMPDIR"].iterdir()) == []
        finally:
            os.killpg(process.pid, signal.SIGKILL)


DURING_A_GPU_COMPILE = """
import torch
x = torch.ones(64, 1000, device="cuda")
dynreduce.sum(x, 1)
def stop_within_the_engine(*_):
    if sys._getframe(1).f_code.co_name == "_prepared":
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, stop_within_the_engine)
signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
operations = ("var", "logsumexp", "norm2", "argmax", "prod")
start = time.monotonic()
try:
    dynreduce.reduce(x, operations, 1)
except KeyboardInterrupt:
    stopped = time.monotonic()
print(dynreduce.reduce(x, operations, 1)[0][0].item())
# Had the first compile been waited for, the second call would have found its kernel.
print(time.monotonic() - stopped > stopped - start)
"""


def test_a_gpu_compile_can_be_interrupted():
    library_named("torch-gpu")
    assert words_printed(DURING_A_GPU_COMPILE, DYNREDUCE_CACHE="off") == ["0.0", "True"]
