"""Compiling kernels before a call waits for them."""

import re
import sys
import time
from collections.abc import Iterable
from typing import Any

from . import _native
from ._engines import best_backend, engine_on
from ._layout import Layout, Place
from ._problem import problem_of
from ._request import request_of
from ._types import FLOATS, type_named

# A terminal's one line is rewritten. A log gets a new line each time, and so fewer.
_SECONDS_BETWEEN_REPORTS = {True: 0.1, False: 5}


def warm(
    ops: Any,
    dtypes: Any,
    device: Any = None,
    *,
    out_dtypes: Any = (),
    weights: Any = (),
    where: bool = False,
    nan: str = "propagate",
    indices: bool = False,
    lists: bool = False,
    segments: bool = False,
    reproducible: bool = False,
    progress: bool = True,
) -> None:
    """Compiles, on all cores, every kernel that these operations and types can need at any shape.

        dynreduce.warm(["sum", "softmax", ("min", "max")], ["float32", "bfloat16"], "cuda")

    The kernels are stored, so later processes have them too. Each keyword up to `reproducible` adds
    to the defaults, in every combination, for the operations that it suits.

    Args:
        ops: Each is the name of one of our functions, an Operation, or a tuple of operations that
            share a call. For training there are also "batch_norm", "softmax_backward",
            "log_softmax_backward", "layer_norm_backward" and "rms_norm_backward".
        dtypes: The input's types. A norm's weight and bias have the same, and so has dot's y.
        device: Such as "cpu", "cuda" or "cuda:1", or a torch.device. By default a GPU, if there is
            one.
        out_dtypes: Also these types of results.
        weights: Also with weights of these types, or for a norm with a weight and a bias.
        where: Also with a mask.
        nan: With "omit", also the kernels that leave NaNs out.
        indices: Also min, max and absmax with their indices.
        lists: Also for lists of arrays.
        segments: Also with offsets, and with take.
        reproducible: Also reproducible mode.
        progress: Whether to show progress on standard error.
    """
    if nan not in ("propagate", "omit"):
        raise ValueError(f"nan is {nan!r}; it must be 'propagate' or 'omit'")
    given, types, outputs = _listed(ops), _type_names(dtypes), _type_names(out_dtypes)
    coverage = _native.Coverage()
    coverage.ops = [op for op in given if isinstance(op, str)]
    coverage.types = types
    coverage.others = [
        _problem_for(op, each) for op in given if not isinstance(op, str) for each in types
    ]
    coverage.output_types = outputs
    # A float type that a call names is also the least that accumulates, and integers take float64.
    if "f64" in outputs or (set(outputs) & set(FLOATS) and set(types) - set(FLOATS)):
        coverage.accumulators = ["f64"]
    coverage.weight_types = _type_names(weights)
    coverage.masked = bool(where)
    coverage.omit_nan = nan == "omit"
    coverage.indices = bool(indices)
    coverage.lists = bool(lists)
    coverage.segments = bool(segments)
    coverage.reproducible = bool(reproducible)
    engine = engine_on(*_place_of(device))
    display = _Progress(engine.target, is_wanted=progress)
    try:
        _native.warm(engine, coverage, display.report)
    finally:
        display.end_line()


class _Progress:
    def __init__(self, target: str, is_wanted: bool) -> None:
        self._target = target
        self._is_wanted = is_wanted and sys.stderr is not None
        self._start = self._next_report = time.monotonic()
        self._line_is_open = False

    def report(self, ready: int, total: int) -> None:
        now = time.monotonic()
        if not self._is_wanted or (now < self._next_report and ready < total):
            return
        on_terminal = self._line_is_open = sys.stderr.isatty()
        self._next_report = now + _SECONDS_BETWEEN_REPORTS[on_terminal]
        line = f"{ready} of {total} kernels for {self._target} are ready, {now - self._start:.0f} s"
        start, end = ("\r", "") if on_terminal else ("", "\n")
        print(f"{start}dynreduce: {line}", end=end, file=sys.stderr, flush=True)

    def end_line(self) -> None:
        if self._line_is_open:
            print(file=sys.stderr)


def _listed(items: Any) -> list[Any]:
    is_many = isinstance(items, Iterable) and not isinstance(items, (str, bytes))
    return list(items) if is_many else [items]


def _type_names(dtypes: Any) -> list[str]:
    listed = _listed(dtypes)
    # NumPy would take it for float64.
    if any(dtype is None for dtype in listed):
        raise TypeError("a type is None; name one, such as 'float32'")
    return [type_named(dtype) for dtype in listed]


def _problem_for(op: Any, dtype: str) -> _native.Problem:
    request = request_of((op, None, False, None, "propagate", "first", 0, False, False))
    return problem_of(request, Layout("cpu", 0, dtype, ()))


def _place_of(device: Any) -> Place:
    named = re.fullmatch(r"(cpu|cuda|hip)(?::(\d{1,4}))?", str(device))
    if named is None and device is not None:
        raise ValueError(
            f"device is {device!r}; name 'cpu', 'cuda', 'hip', or one such as 'cuda:1'"
        )
    torch = sys.modules.get("torch")
    # Each rank has chosen its own GPU, and must not take memory on the first.
    current = torch.cuda.current_device() if torch and torch.cuda.is_initialized() else 0
    backend = named[1] if named else best_backend(current)
    if backend == "cuda" and torch and torch.version.hip:
        backend = "hip"
    if named and named[2]:
        return backend, int(named[2])
    return backend, 0 if backend == "cpu" else current
