"""The peers on a GPU. PyTorch holds the data and captures the graphs for all of them."""

import importlib
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from .cases import Case, RandomBytes
from .cub import Cub
from .cudnn import Cudnn
from .formulas import Call, UnsupportedError, numpy_call, torch_call
from .paired import arrays_of, in_torch, paired_call
from .peer import Peer, Timing, median_within, numpy_type, torch_views
from .ragged import torch_ragged_call
from .transforms import operands_of, transform_call

# For the replays of one case.
BUDGET_US = 4e4
# A call that takes this long gains nothing from a graph.
SLOW_CALL_US = 2e3
# A peer is first tried on a sample of a large case, and spared the whole if it would take longer.
HOPELESS_US = 2e5
SAMPLE_DIVISOR = 64
SAMPLED_BYTES = 64 << 20
# Of the other kernel that runs between the calls.
NEIGHBOUR_WORDS = 1024


def device_us(work: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1e3


def warm_call_us(call: Call, x: Any) -> float:
    call(x)
    torch.cuda.synchronize()
    return device_us(lambda: call(x))


def replay_us(work: Callable[[], object]) -> float:
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(capture_error_mode="relaxed")
    try:
        work()
    finally:
        graph.capture_end()
    graph.replay()
    return median_within(BUDGET_US, lambda: device_us(graph.replay))


def time_in_graph(call: Call, inputs: list[Any], case: Case) -> Timing:
    if (once_us := warm_call_us(call, inputs[0])) > SLOW_CALL_US:
        return Timing(once_us, "one call")
    words = torch.zeros(NEIGHBOUR_WORDS, dtype=torch.int32, device="cuda").add_(1)

    def queue(timed: Call) -> None:
        for number in range(case.calls):
            if case.among_other_kernels:
                words.add_(1)
            timed(inputs[number % len(inputs)])

    others_us = replay_us(lambda: queue(lambda _: None)) if case.among_other_kernels else 0
    return Timing((replay_us(lambda: queue(call)) - others_us) / case.calls)


class GpuPeers:
    def __init__(self, cases: list[Case], device: int) -> None:
        if not torch.cuda.is_available():
            raise ImportError("PyTorch finds no GPU")
        torch.cuda.set_device(device)
        self._device = device
        self._stream = torch.cuda.Stream()
        torch.cuda.set_stream(self._stream)
        self._data = RandomBytes(
            cases,
            allocate=lambda size: torch.empty(size, dtype=torch.uint8, device="cuda"),
            upload=lambda row: torch.from_numpy(row).cuda(),
        )

    def _views(self, case: Case) -> list[Any]:
        # The memory of finished graphs is not reused by later ones.
        if torch.cuda.memory_reserved() > torch.cuda.mem_get_info()[1] // 4:
            torch.cuda.empty_cache()
        return torch_views(torch, self._data.of(case), case)

    def _in_pytorch(self, case: Case) -> tuple[Call, list[Any]]:
        """The formula, and its argument for each copy."""
        if case.is_transform:
            copies = [{"x": x, **operands_of(torch, case, "cuda")} for x in self._views(case)]
            return transform_call(torch, case), copies
        if case.is_ragged:
            views = self._views(case)
            return torch_ragged_call(torch, case, "cuda", views), views
        if not case.operands:
            return torch_call(torch, case), self._views(case)
        torch.cuda.empty_cache()
        copies = [arrays_of(case, in_torch(torch, "cuda")) for _ in range(case.copies)]
        return paired_call(torch, case), copies

    def _time_unless_hopeless(
        self, case: Case, call_for: Callable[[Case], Call], convert: Call = lambda x: x
    ) -> Timing:
        if case.operands or case.is_transform or case.is_ragged:
            raise UnsupportedError("no operands, transforms or segments")
        if case.pitch_bytes >= SAMPLED_BYTES:
            sample = case.sample(SAMPLE_DIVISOR)
            sample_us = warm_call_us(call_for(sample), convert(self._views(sample)[0]))
            if sample_us * SAMPLE_DIVISOR > HOPELESS_US:
                return Timing(sample_us, "at least: the time of a small part")
        return time_in_graph(call_for(case), [convert(x) for x in self._views(case)], case)

    def pytorch(self) -> Peer:
        return Peer(
            torch.__version__,
            lambda case: time_in_graph(*self._in_pytorch(case), case),
        )

    def cupy(self) -> Peer:
        cupy = importlib.import_module("cupy")
        cupy.cuda.Device(self._device).use()
        stream = cupy.cuda.ExternalStream(self._stream.cuda_stream)
        # It would compose the others from several passes.
        single_calls = {"sum", "prod", "min", "max", "mean", "argmin", "argmax", "all", "any"}

        def time_case(case: Case) -> Timing:
            numpy_type(case)
            if not single_calls.issuperset(case.ops):
                raise UnsupportedError("no single call")
            cupy.get_default_memory_pool().free_all_blocks()
            with stream:
                return self._time_unless_hopeless(
                    case, lambda part: numpy_call(cupy, part), cupy.from_dlpack
                )

        return Peer(cupy.__version__, time_case)

    def cudnn(self) -> Peer:
        library = Cudnn(self._stream.cuda_stream)
        return Peer(library.version, lambda case: self._time_unless_hopeless(case, library.call))

    def cub(self, folder: Path) -> Peer:
        library = Cub(folder, self._stream.cuda_stream)
        return Peer(
            library.version, lambda case: time_in_graph(library.call(case), self._views(case), case)
        )

    def inductor(self) -> Peer:
        def time_case(case: Case) -> Timing:
            torch.compiler.reset()
            formula, inputs = self._in_pytorch(case)
            call = torch.compile(formula, dynamic=False)
            start = time.perf_counter()
            call(inputs[0])
            note = f"first call {time.perf_counter() - start:.2f} s"
            return replace(time_in_graph(call, inputs, case), note=note)

        return Peer(torch.__version__, time_case)

    def xla(self) -> Peer:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        jax = importlib.import_module("jax")
        jax.config.update("jax_enable_x64", True)

        def widen(x: Any) -> Any:
            is_float = jax.numpy.issubdtype(x.dtype, jax.numpy.floating)
            return x.astype("float32") if is_float and x.dtype.itemsize < 4 else x

        def time_case(case: Case) -> Timing:
            if not case.packed or case.operands or case.is_transform or case.is_ragged:
                raise UnsupportedError("no views, operands, transforms or segments")
            formula = numpy_call(jax.numpy, case, widen)

            def narrowed(x: Any) -> list[Any]:
                keeps_type = case.dtype in ("f16", "bf16")
                return [
                    y.astype(x.dtype) if keeps_type and y.dtype == "float32" else y
                    for y in formula(x)
                ]

            call = jax.jit(narrowed)
            views = self._views(case)
            torch.cuda.synchronize()
            inputs = [jax.numpy.from_dlpack(x) for x in views]
            start = time.perf_counter()
            jax.block_until_ready(call(inputs[0]))
            note = f"first call {time.perf_counter() - start:.2f} s"
            return Timing(kernel_durations_us(jax, call, inputs, case) / case.calls, note)

        return Peer(jax.__version__, time_case)


def kernel_durations_us(jax: Any, call: Call, inputs: list[Any], case: Case) -> float:
    """XLA cannot be captured. This sum leaves out the gaps between launches, which favours it."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        jax.block_until_ready([call(inputs[n % len(inputs)]) for n in range(case.calls)])
    on_device = torch.autograd.DeviceType.CUDA
    total = sum(event.device_time for event in profile.events() if event.device_type == on_device)
    if total == 0:
        raise UnsupportedError("the profiler saw no kernel")
    return float(total)


def gpu_peers(cases: list[Case], device: int, folder: Path) -> dict[str, Callable[[], Peer]]:
    peers = GpuPeers(cases, device)
    return {
        "PyTorch": peers.pytorch,
        "CuPy": peers.cupy,
        "cuDNN": peers.cudnn,
        "CUB": lambda: peers.cub(folder),
        "torch.compile": peers.inductor,
        "XLA": peers.xla,
    }
