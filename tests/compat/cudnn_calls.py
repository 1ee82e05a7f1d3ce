"""Describes calls of cudnnReduceTensor, and has cudnn_program make them."""

import dataclasses
import math
import subprocess
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
from compat_build import BUILD, NO_DEVICE, environment

OPS = ("ADD", "MUL", "MIN", "MAX", "AMAX", "AVG", "NORM1", "NORM2", "MUL_NO_ZEROS")
EXTREMES = ("MIN", "MAX", "AMAX")
TYPES = {
    "f32": (0, np.float32),
    "f64": (1, np.float64),
    "f16": (2, np.float16),
    "i8": (3, np.int8),
    "i32": (4, np.int32),
    "u8": (6, np.uint8),
    "bf16": (9, ml_dtypes.bfloat16),
    "i64": (10, np.int64),
}
UNWRITTEN = -7


class Tensor:
    """Values in flat storage, with any strides."""

    def __init__(self, dtype, values, strides=None):
        self.code, element = TYPES[dtype]
        self.lengths = values.shape
        packed = [math.prod(self.lengths[axis + 1 :]) for axis in range(values.ndim)]
        self.strides = strides or packed
        reaches = [(n - 1) * stride for n, stride in zip(self.lengths, self.strides, strict=True)]
        self.first = -sum(reach for reach in reaches if reach < 0)
        self.storage = np.zeros(1 + sum(map(abs, reaches)), element)
        self.view()[...] = values

    def view(self):
        steps = [stride * self.storage.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(self.storage[self.first :], self.lengths, steps)

    def message(self, with_contents=True):
        first_byte = self.first * self.storage.itemsize
        shape = (len(self.lengths), *self.lengths, *self.strides)
        contents = buffer_message(self.storage) if with_contents else b""
        return contents + numbers(first_byte, self.code, *shape)


def numbers(*values):
    return np.array(values, np.float64).tobytes()


def buffer_message(array):
    return numbers(array.nbytes) + array.tobytes()


@dataclasses.dataclass
class Call:
    op: str
    a: np.ndarray = dataclasses.field(repr=False)
    c_lengths: tuple
    a_type: str = "f32"
    c_type: str = "f32"
    compute_type: str = "f32"
    propagates_nan: bool = False
    indices: bool = False
    indices_type: int = 0
    alpha: float = 1
    beta: float = 0
    earlier_c: float = 3
    a_strides: tuple = ()
    c_strides: tuple = ()
    sized_op: str = ""
    indices_lack: int = 0
    workspace_lack: int = 0
    workspace_shift: int = 0
    captures: bool = False
    timed_repeats: int = 0

    def options_message(self):
        return numbers(
            *(OPS.index(self.op), TYPES[self.compute_type][0], self.propagates_nan, self.indices),
            *(self.indices_type, OPS.index(self.sized_op or self.op), self.captures),
            *(self.a_type == "f64", self.timed_repeats, self.alpha, self.beta),
            *(self.indices_lack, self.workspace_lack, self.workspace_shift),
        )


@dataclasses.dataclass
class Reply:
    describe_status: int
    query_status: int
    reduce_status: int
    indices_bytes: int
    workspace_bytes: int
    graph_nodes: int
    time_us: float
    c: np.ndarray
    index_buffer: np.ndarray

    @property
    def status(self):
        return self.describe_status or self.reduce_status


class NoDeviceError(Exception):
    pass


class Program:
    """A running cudnn_program. It ends with its `with` block."""

    def __init__(self, name, backend, preloaded, **variables):
        self.process = subprocess.Popen(
            [BUILD / "tests/compat" / name, backend],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**environment(preloaded and "libdynreduce_cudnn.so"), **variables},
        )
        self.input_key = self.input = self.input_values = None
        self.version = self.process.stdout.readline().decode().strip()
        if not self.version:
            self.process.communicate()
            kind = NoDeviceError if self.process.returncode == NO_DEVICE else RuntimeError
            raise kind(f"{name} {backend} ended with status {self.process.returncode}")

    def __enter__(self):
        return self

    def __exit__(self, failure, *details):
        self.process.communicate()
        assert failure or self.process.returncode == 0

    def receive(self, array):
        array[:] = np.frombuffer(self.process.stdout.read(array.nbytes), array.dtype)

    def make(self, call):
        key = (call.a_type, call.a_strides)
        fresh = call.a is not self.input_values or key != self.input_key
        if fresh:
            self.input_key, self.input_values = key, call.a
            self.input = Tensor(call.a_type, call.a, call.a_strides)
        c = Tensor(call.c_type, np.full(call.c_lengths, call.earlier_c), call.c_strides)
        indices = np.full(2 * c.storage.size if call.indices else 1, UNWRITTEN, np.int32)
        self.process.stdin.write((b">" if fresh else b"=") + call.options_message())
        self.process.stdin.write(self.input.message(fresh) + c.message())
        self.process.stdin.write(buffer_message(indices))
        self.process.stdin.flush()
        *counts, time_us = self.process.stdout.readline().split()
        self.receive(c.storage)
        self.receive(indices)
        return Reply(*map(int, counts), float(time_us), c.view().astype(np.float64), indices)


def make_on_gpu(calls, preloaded, processes=1):
    """With the real cuDNN. Neighbouring calls go to one process, since they share kernels."""

    def make_share(share):
        with Program("cudnn_program", "cuda", preloaded) as program:
            return [program.make(call) for call in share]

    size = math.ceil(len(calls) / processes)
    shares = [calls[start : start + size] for start in range(0, len(calls), size)]
    with ThreadPoolExecutor(processes) as pool:
        return [reply for replies in pool.map(make_share, shares) for reply in replies]
