"""Puts our kernels into PyTorch's dispatcher, below autograd, and takes them out again."""

import functools
import threading
import warnings
from collections.abc import Callable
from typing import Any

import torch

from .. import _native
from .._library import REMEMBERED_PLANS
from .._torch import ExchangingTorch, allocate_on_gpu
from ._first_call import FirstCall, resize_and_call
from ._lists import LIST_OPERATORS, decide_list
from ._operators import OPERATORS, RMS_BACKWARD, RMS_FORWARD
from ._plain_rms import rms_norm_backward

_EXPLICIT_COMPOSITES = ("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
_LIBRARY = ExchangingTorch()
_lock = threading.RLock()
# None while we are disabled, and otherwise whether results are reproducible.
_mode: bool | None = None
_registrations: Any = None
# By operator, dispatch key and mode. They outlive `disable`, with their decisions and counts.
_kernels: dict[tuple[str, str, bool], _native.AtenKernel] = {}


def mode() -> bool | None:
    return _mode


def kernels() -> list[tuple[str, _native.AtenKernel]]:
    return [(name, kernel) for (name, _, _), kernel in list(_kernels.items())]


def switch_to(new_mode: bool | None) -> None:
    global _mode, _registrations
    with _lock:
        if new_mode == _mode:
            return
        if _registrations is not None:
            _registrations._destroy()
        _mode, _registrations = None, torch.library.Library("aten", "IMPL")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            if new_mode is not None:
                _register_all(new_mode)
            elif _first_call(RMS_FORWARD, "CPU").was_called:
                # A graph that was recorded while we had the forward operator still needs this.
                _registrations.impl(RMS_BACKWARD, rms_norm_backward, "CPU", allow_override=True)
        _mode = new_mode


def _register_all(reproducible: bool) -> None:
    # ROCm uses the key CUDA too.
    for key in ("CPU", "CUDA") if torch.backends.cuda.is_built() else ("CPU",):
        for name in (*OPERATORS, *LIST_OPERATORS):
            original = _original(name, key)
            if original is not None:
                kernel = _kernel(name, key, reproducible)
                kernel.original = original
                _registrations.impl(name, kernel, key, allow_override=True)


def _original(name: str, key: str) -> Callable[..., Any] | None:
    """None where this release has no such leaf operator for the device."""
    if not torch._C._dispatch_has_kernel(name):
        return None
    has_kernel_for = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, name)
    if name == RMS_BACKWARD and not has_kernel_for(key):
        return rms_norm_backward
    # Over any other composite, our kernel would hide from autograd what it differentiates.
    if name != RMS_FORWARD and not any(map(has_kernel_for, (key, *_EXPLICIT_COMPOSITES))):
        return None
    # A leaf never looks at the keys, and PyTorch would make an object of them for each call.
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
    return functools.partial(torch.library.get_kernel(name, key).call_boxed, keys)


@functools.cache
def _first_call(name: str, key: str) -> FirstCall:
    return FirstCall(name, OPERATORS[name])


def _kernel(name: str, key: str, reproducible: bool) -> _native.AtenKernel:
    if (name, key, reproducible) not in _kernels:
        operator = OPERATORS.get(name)
        if operator is None:
            decide = functools.partial(decide_list, name, reproducible)
        else:
            decide = functools.partial(_first_call(name, key).decide, reproducible)
        updated = operator.updated if operator else ()
        kernel = _native.AtenKernel(
            _LIBRARY.exchange, _LIBRARY.tensors, REMEMBERED_PLANS, updated, decide
        )
        if operator and operator.follows_default_type:
            kernel.setting = torch.get_default_dtype
        _kernels[name, key, reproducible] = kernel
    return _kernels[name, key, reproducible]


def _hide_from_compiler(*functions: Callable[..., Any]) -> None:
    """Code that torch.compile runs eagerly reaches our kernels, and it would trace their Python.

    Unlike torch.compiler.disable, this does not import the compiler.
    """
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    for function in functions:
        frames.set_code_exec_strategy(function.__code__, skip)


_hide_from_compiler(
    FirstCall.decide, decide_list, resize_and_call, allocate_on_gpu, rms_norm_backward
)
