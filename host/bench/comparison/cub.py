"""CUB's segmented reductions. It has only headers, so nvcc builds a small library around it."""

import ctypes
import subprocess
from pathlib import Path
from typing import Any

import torch

from .cases import Case
from .formulas import Call, UnsupportedError
from .ragged import offsets_of

SOURCE = Path(__file__).with_name("cub_segments.cu")


class Cub:
    def __init__(self, folder: Path, stream: int) -> None:
        library = folder / "cub_segments.so"
        if not library.exists() or library.stat().st_mtime < SOURCE.stat().st_mtime:
            flags = ["-O3", "-arch=native", "-shared", "-Xcompiler", "-fPIC"]
            subprocess.run(["nvcc", *flags, SOURCE, "-o", library], check=True)
        self._library = ctypes.CDLL(str(library.resolve()))
        pointer = ctypes.c_void_p
        arguments: list[Any] = [ctypes.c_bool, *4 * [pointer], ctypes.c_int64, pointer, pointer]
        self._library.reduce_segments.argtypes = arguments
        self._stream = stream
        number = self._library.cub_version()
        self.version = f"{number // 100000}.{number // 100 % 1000}.{number % 100}"

    def call(self, case: Case) -> Call:
        pattern = case.ragged
        if not pattern.kind or pattern.take_type or case.operands or len(case.lengths) > 1:
            raise UnsupportedError("only flat segments")
        if case.dtype != "f32" or case.ops not in (("sum",), ("max",)):
            raise UnsupportedError("only sums and maxima of f32")
        offsets = torch.from_numpy(offsets_of(case)).long().cuda()
        results = torch.empty(len(offsets) - 1, device="cuda")
        size = ctypes.c_size_t()

        def run(scratch: int | None, values: int | None) -> None:
            buffers = (values, results.data_ptr(), len(results), offsets.data_ptr(), self._stream)
            is_max = case.ops == ("max",)
            if error := self._library.reduce_segments(
                is_max, scratch, ctypes.byref(size), *buffers
            ):
                raise RuntimeError(f"CUB gave the CUDA error {error}")

        run(None, None)
        scratch = torch.empty(max(size.value, 1), dtype=torch.uint8, device="cuda")

        def call(x: Any) -> None:
            run(scratch.data_ptr(), x.data_ptr())

        return call
