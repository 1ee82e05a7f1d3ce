"""The rows of dynreduce-bench's results, and random data like its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from .tables import Row

Array = np.ndarray[Any, Any]

# What NumPy, PyTorch and ml_dtypes call the types whose names are not just spelt out.
SPECIAL_TYPES = {
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2fnuz": "float8_e5m2fnuz",
    "bool": "bool",
}
FUNCTIONS = (
    "transform",
    "softmax",
    "log_softmax",
    "rms_norm",
    "layer_norm",
    "quantize",
    "cross_entropy",
    "softmax_backward",
    "log_softmax_backward",
    "rms_norm_backward",
    "layer_norm_backward",
)


def long_type_name(dtype: str) -> str:
    if dtype in SPECIAL_TYPES:
        return SPECIAL_TYPES[dtype]
    return {"f": "float", "i": "int", "u": "uint"}[dtype[0]] + dtype[1:]


def packed_strides(lengths: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(lengths[axis + 1 :]) for axis in range(len(lengths)))


@dataclass(frozen=True)
class Operand:
    # where, weights, factor, y or z, or a transform's weight, bias, target, x, mean or rstd.
    name: str
    dtype: str
    lengths: tuple[int, ...]


def operand_of(text: str) -> Operand:
    name, dtype, lengths = text.replace("=", ":").split(":")
    return Operand(name, dtype, tuple(int(length) for length in lengths.split("x") if length))


@dataclass(frozen=True)
class Ragged:
    """How the reduced axis is cut up. A field is empty where it does not apply."""

    offsets_type: str = ""
    kind: str = ""
    mean: int = 0
    take_type: str = ""
    list_lengths: tuple[int, ...] = ()
    is_each: bool = False


RAGGED_NAMES = ("offsets=", "take=", "list=", "each=")


def ragged_of(items: list[str]) -> Ragged:
    ragged = Ragged()
    for name, _, value in (item.partition("=") for item in items):
        if name == "offsets":
            dtype, kind, mean = value.split(":")
            ragged = replace(ragged, offsets_type=dtype, kind=kind, mean=int(mean))
        elif name == "take":
            ragged = replace(ragged, take_type=value)
        elif name in ("list", "each"):
            terms = (term.rpartition("*") for term in value.split("+"))
            lengths = [int(length) for times, _, length in terms for _ in range(int(times or 1))]
            ragged = replace(ragged, list_lengths=tuple(lengths), is_each=name == "each")
    return ragged


@dataclass(frozen=True)
class Case:
    suite: str
    name: str
    lengths: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    axes: tuple[int, ...]
    ops: tuple[str, ...]
    dtype: str
    distribution: str
    # The rotation with which dynreduce was timed.
    copies: int
    pitch_bytes: int
    calls: int
    operands: tuple[Operand, ...] = ()
    ragged: Ragged = Ragged()
    among_other_kernels: bool = False

    @property
    def is_ragged(self) -> bool:
        return self.ragged != Ragged()

    @property
    def element_bytes(self) -> int:
        return int(random_block(self.dtype, self.distribution).itemsize)

    @property
    def count(self) -> int:
        """Of the elements in one reduction."""
        return math.prod(self.lengths[axis] for axis in self.axes)

    @property
    def is_transform(self) -> bool:
        return self.ops[0].partition("(")[0] in FUNCTIONS

    @property
    def packed(self) -> bool:
        return self.offset == 0 and self.strides == packed_strides(self.lengths)

    def start_of(self, copy: int) -> int:
        """In elements, from the start of the random data."""
        return copy * self.pitch_bytes // self.element_bytes + self.offset

    def sample(self, divisor: int) -> "Case":
        """The same view with its longest axis cut short."""
        lengths = list(self.lengths)
        longest = lengths.index(max(lengths))
        lengths[longest] = math.ceil(lengths[longest] / divisor)
        return replace(self, lengths=tuple(lengths), copies=1, calls=1)


CASE_COLUMNS = (
    *("suite", "name", "lengths", "strides", "offset", "axes", "op", "dtype"),
    *("data", "copies", "pitch_bytes", "calls", "among_other_kernels"),
)


def case_of(row: Row) -> Case:
    def numbers(column: str) -> tuple[int, ...]:
        return row.parsed(column, lambda cell: tuple(int(text) for text in cell.split(",") if text))

    lengths = numbers("lengths")
    # The commas between a transform's brackets separate no operations.
    ops = [row["op"]] if row["op"].startswith("transform(") else row["op"].split(",")
    items = row.get("operands", "").split()
    return Case(
        suite=row["suite"],
        name=row["name"],
        lengths=lengths,
        strides=numbers("strides") or packed_strides(lengths),
        offset=row.parsed("offset", int),
        axes=tuple(axis % len(lengths) for axis in numbers("axes")),
        ops=tuple(op.strip() for op in ops),
        dtype=row["dtype"],
        distribution=row["data"],
        copies=row.parsed("copies", int),
        pitch_bytes=row.parsed("pitch_bytes", int),
        calls=row.parsed("calls", int),
        among_other_kernels=row.parsed("among_other_kernels", int) == 1,
        operands=tuple(operand_of(item) for item in items if not item.startswith(RAGGED_NAMES)),
        ragged=ragged_of(items),
    )


def spread_over(dtype: str, deviates: Array) -> Array:
    if dtype == "bool":
        return deviates > 0
    if dtype[0] not in "iu":
        return deviates
    centred = np.clip(deviates, -3.99, 3.99) + (4 if dtype[0] == "u" else 0)
    return np.asarray(centred * 2.0 ** (int(dtype[1:]) - 3))


def near_one(dtype: str, deviates: Array) -> Array:
    return np.asarray(np.exp(deviates / 4096) if "f" in dtype else 2 * abs(deviates).round() + 1)


# The distributions of host/bench/timing/random_data.cpp.
DISTRIBUTIONS: dict[str, Callable[[str, Array], Array]] = {
    "normal": spread_over,
    "positive": lambda dtype, z: spread_over(dtype, abs(z)),
    "near_one": near_one,
    "some_zeros": lambda dtype, z: spread_over(dtype, z) * (z > 0),
    "few_zeros": lambda _, z: z <= 3,
    "few_nonzeros": lambda _, z: z > 3,
    "most_ones": lambda _, z: z < 0.5244,
}


@cache
def random_block(dtype: str, distribution: str) -> Array:
    """Elements to repeat. Types that NumPy lacks come as their bits."""
    deviates = np.random.default_rng(1).standard_normal(1 << 19)
    values = DISTRIBUTIONS[distribution](dtype, np.concatenate([deviates, -deviates]))
    if dtype == "bf16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    # Read as an FNUZ type, the same bits are half as large, and those of -0 are NaN.
    if dtype.endswith("fnuz"):
        bits = random_block(dtype.removesuffix("fnuz"), distribution)
        return np.where(bits == 0x80, np.uint8(0), bits)
    if dtype == "f8e5m2":
        return (values.astype(np.float16).view(np.uint16) >> 8).astype(np.uint8)
    if dtype == "f8e4m3":
        bits = (values / 256).astype(np.float16).view(np.uint16)
        return np.asarray((bits >> 8 & 0x80) | (bits >> 7 & 0x7F), np.uint8)
    return values.astype(long_type_name(dtype))


class RandomBytes:
    """One allocation for all cases, as rows that each hold the block of the case at hand."""

    ROW_BYTES = 8 << 20

    def __init__(
        self, cases: list[Case], allocate: Callable[[int], Any], upload: Callable[[Array], Any]
    ) -> None:
        rows = max(self._rows_for(case) for case in cases)
        self._rows = allocate(rows * self.ROW_BYTES).reshape(rows, self.ROW_BYTES)
        self._upload = upload
        self._kind = ("", "")
        self._filled = 0

    def _rows_for(self, case: Case) -> int:
        return math.ceil(case.copies * case.pitch_bytes / self.ROW_BYTES)

    def of(self, case: Case) -> Any:
        kind = (case.dtype, case.distribution)
        if kind != self._kind:
            self._kind, self._filled = kind, 0
        rows = self._rows_for(case)
        if rows > self._filled:
            block = random_block(*kind).view(np.uint8)
            row = np.tile(block, self.ROW_BYTES // block.size)
            self._rows[self._filled : rows] = self._upload(row)
            self._filled = rows
        return self._rows.reshape(-1)
