"""cudnnReduceTensor, from the library that PyTorch has loaded."""

import ctypes
import math
from typing import Any

import torch

from .cases import Case, packed_strides
from .formulas import Call, UnsupportedError

TYPE_CODES = {"f32": 0, "f64": 1, "f16": 2, "bf16": 9}
OP_NAMES = ("sum", "prod", "min", "max", "absmax", "mean", "norm1", "norm2", "prod_nonzero")
LEAST_RANK = 4
MOST_RANK = 8


def address_of(tensor: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


def scratch(size: int) -> Any:
    return torch.empty(max(size, 1), dtype=torch.uint8, device="cuda")


class Cudnn:
    def __init__(self, stream: int) -> None:
        number = torch.backends.cudnn.version()
        if number is None or torch.version.hip:
            raise ImportError("this PyTorch has no cuDNN")
        self.version = str(number)
        self._library = ctypes.CDLL("libcudnn.so.9" if number >= 90000 else "libcudnn.so.8")
        self._handle = self._create("")
        self._invoke("SetStream", self._handle, ctypes.c_void_p(stream))

    def _invoke(self, function: str, *arguments: object) -> None:
        if status := getattr(self._library, f"cudnn{function}")(*arguments):
            raise UnsupportedError(f"cudnn{function} returned {status}")

    def _create(self, kind: str) -> ctypes.c_void_p:
        created = ctypes.c_void_p()
        self._invoke(f"Create{kind}", ctypes.byref(created))
        return created

    def _tensor(self, dtype: str, lengths: tuple[int, ...], strides: tuple[int, ...]) -> object:
        padding = max(0, LEAST_RANK - len(lengths))
        span = max(length * stride for length, stride in zip(lengths, strides, strict=True))
        if span >= 2**31 or len(lengths) > MOST_RANK:
            raise UnsupportedError("too large")
        rank = padding + len(lengths)
        integers = ctypes.c_int * rank
        descriptor = self._create("TensorDescriptor")
        shape = integers(*[1] * padding, *lengths), integers(*[span] * padding, *strides)
        self._invoke("SetTensorNdDescriptor", descriptor, TYPE_CODES[dtype], rank, *shape)
        return descriptor

    def call(self, case: Case) -> Call:
        op = case.ops[0].removeprefix("arg")
        if len(case.ops) > 1 or op not in OP_NAMES or case.dtype not in TYPE_CODES:
            raise UnsupportedError("no such operation or type")
        with_indices = op != case.ops[0]
        real = ctypes.c_double if case.dtype == "f64" else ctypes.c_float
        compute_type = TYPE_CODES["f64" if case.dtype == "f64" else "f32"]
        reduction = self._create("ReduceTensorDescriptor")
        # The two zeros choose the plain handling of NaN and 32-bit indices.
        settings = OP_NAMES.index(op), compute_type, 0, int(with_indices), 0
        self._invoke("SetReduceTensorDescriptor", reduction, *settings)

        kept = tuple(1 if axis in case.axes else n for axis, n in enumerate(case.lengths))
        source = self._tensor(case.dtype, case.lengths, case.strides)
        target = self._tensor(case.dtype, kept, packed_strides(kept))
        workspace_bytes = ctypes.c_size_t()
        subject = self._handle, reduction
        self._invoke(
            "GetReductionWorkspaceSize", *subject, source, target, ctypes.byref(workspace_bytes)
        )
        index_bytes = ctypes.c_size_t(4 * math.prod(kept) * with_indices)
        indices, workspace = scratch(index_bytes.value), scratch(workspace_bytes.value)
        values = scratch(math.prod(kept) * case.element_bytes)
        alpha, beta = real(1), real(0)

        return lambda x: self._invoke(
            "ReduceTensor",
            *subject,
            *(address_of(indices), index_bytes, address_of(workspace), workspace_bytes),
            *(ctypes.byref(alpha), source, address_of(x)),
            *(ctypes.byref(beta), target, address_of(values)),
        )
