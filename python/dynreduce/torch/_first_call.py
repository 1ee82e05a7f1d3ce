"""The first call of each kind, which decides for all that follow.

It runs PyTorch's own kernel first. So what PyTorch refuses raises PyTorch's error, and our results
get the shapes, types and strides of its own, on every release and device.
"""

import functools
import warnings
from collections.abc import Sequence
from typing import Any

import torch

from .. import _native
from .._types import type_named
from ._array import Array, DeclinedError
from ._operators import Operator
from ._script import NoKernelError, Script
from ._speed import FEW_ELEMENTS

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
Geometry = tuple[tuple[int, ...], tuple[int, ...]]

_warned_of: set[str] = set()


class FirstCall:
    def __init__(self, name: str, operator: Operator) -> None:
        self._name = name
        self._operator = operator
        self.was_called = False

    def decide(
        self,
        reproducible: bool,
        kernel: _native.AtenKernel,
        args: Args,
        kwargs: Kwargs,
        obstacle: str | None,
    ) -> Any:
        self.was_called = True
        # A subclass or a mode has seen the program's call already, and must not see ours.
        with torch._C.DisableTorchFunction():
            if obstacle is not None:
                aligned = self._with_aligned_copies(args, reproducible)
                if aligned is not None:
                    return kernel(*aligned, **kwargs)
                results = _run_pytorchs(kernel, args, kwargs)
                self._count_declined(reproducible, kernel, obstacle)
                return results

            before = _geometries(kwargs)
            trial = self._with_stand_ins(args)
            results = _run_pytorchs(kernel, trial, kwargs)
            if _geometries(kwargs) != before:
                _remember_resizing(kernel, args, kwargs, before)
                return kernel(*args, **kwargs)
            try:
                recipe = self._recipe(reproducible, args, kwargs, results)
            except DeclinedError as declined:
                kernel.remember(args, kwargs, declined.reason)
                self._count_declined(reproducible, kernel, declined.reason)
                if isinstance(declined, NoKernelError):
                    warn_of_missing_kernel(declined.__cause__)
                return results if trial is args else kernel.pass_on(args, kwargs)
        del results
        kernel.remember(args, kwargs, recipe)
        return kernel(*args, **kwargs)

    def _with_stand_ins(self, args: Args) -> Args:
        """Running statistics must be updated only once."""
        updated = self._operator.updated
        if not updated:
            return args
        return tuple(
            [a.clone() if i in updated and a is not None else a for i, a in enumerate(args)]
        )

    def _with_aligned_copies(self, args: Args, reproducible: bool) -> Args | None:
        """Weights that are mapped from a file can lie anywhere. None if copies are no help."""
        odd = [i for i, argument in enumerate(args) if _is_misaligned(argument)]
        if not odd or any(i in self._operator.updated for i in odd):
            return None
        if not reproducible and any(args[i].numel() > FEW_ELEMENTS for i in odd):
            return None
        return tuple([a.clone() if i in odd else a for i, a in enumerate(args)])

    def _count_declined(self, reproducible: bool, kernel: _native.AtenKernel, reason: str) -> None:
        kernel.count_declined(reason)
        if reproducible:
            _warn_once(
                self._name,
                f"a call of {self._name} went to PyTorch ({reason}), so its result may depend on "
                "the batch",
            )

    def _recipe(
        self, reproducible: bool, args: Args, kwargs: Kwargs, results: Any
    ) -> _native.Recipe:
        outs = _outs(kwargs)
        given = [*filter(torch.is_tensor, args), *outs.values()]
        script = Script(_place_of(given), reproducible, len(given))
        slots = iter(range(len(given)))
        arrays = [_array(next(slots), a) if torch.is_tensor(a) else a for a in args]
        tensors = results if isinstance(results, tuple) else (results,)
        if not outs:
            script.results = [
                None if tensor is None else script.allocated(_array(0, tensor))
                for tensor in tensors
            ]
        elif all(out is tensor for out, tensor in zip(outs.values(), tensors, strict=True)):
            script.results = [_array(next(slots), tensor) for tensor in tensors]
        else:
            raise DeclinedError("PyTorch replaces out")
        options = {name: value for name, value in kwargs.items() if name not in outs}
        self._operator.rule(script, *arrays, **options)
        return script.recipe()


def resize_and_call(
    geometries: dict[str, Geometry], kernel: _native.AtenKernel, args: Args, kwargs: Kwargs
) -> Any:
    with torch._C.DisableTorchFunction():
        for name, (shape, strides) in geometries.items():
            kwargs[name].resize_(shape).as_strided_(shape, strides)
    return kernel(*args, **kwargs)


def _remember_resizing(
    kernel: _native.AtenKernel, args: Args, kwargs: Kwargs, before: dict[str, Geometry]
) -> None:
    """Only of empty tensors, since PyTorch warns each time that it resizes another."""
    resized = {name: now for name, now in _geometries(kwargs).items() if now != before[name]}
    if all(0 in before[name][0] for name in resized):
        empty = {name: kwargs[name].new_empty_strided(*before[name]) for name in resized}
        kernel.remember(args, kwargs | empty, functools.partial(resize_and_call, resized))


def _run_pytorchs(kernel: _native.AtenKernel, args: Args, kwargs: Kwargs) -> Any:
    try:
        return kernel.pass_on(args, kwargs)
    except Exception:
        kernel.count_declined("PyTorch raises an error")
        raise


def warn_of_missing_kernel(cause: BaseException | None) -> None:
    _warn_once("", f"PyTorch's own kernels are used, since {cause}")


def _warn_once(subject: str, message: str) -> None:
    if subject not in _warned_of:
        _warned_of.add(subject)
        warnings.warn(f"dynreduce: {message}", RuntimeWarning, stacklevel=4)


def _is_misaligned(argument: Any) -> bool:
    is_plain = type(argument) in (torch.Tensor, torch.nn.Parameter)
    return is_plain and argument.data_ptr() % argument.element_size() != 0


def _outs(kwargs: Kwargs) -> Kwargs:
    return {name: value for name, value in kwargs.items() if torch.is_tensor(value)}


def _geometries(kwargs: Kwargs) -> dict[str, Geometry]:
    return {name: (tuple(out.shape), out.stride()) for name, out in _outs(kwargs).items()}


def _place_of(tensors: Sequence[Any]) -> tuple[str, int]:
    device = tensors[0].device
    if any(tensor.device != device for tensor in tensors):
        raise DeclinedError("tensors on several devices")
    if device.type == "cpu":
        return "cpu", 0
    return "hip" if torch.version.hip else "cuda", device.index


def _array(slot: int, tensor: Any) -> Array:
    return Array(slot, _type_of(tensor.dtype), tuple(tensor.shape), tensor.stride())


@functools.cache
def _type_of(dtype: Any) -> str:
    if dtype.is_complex:
        raise DeclinedError("complex input")
    try:
        return type_named(dtype)
    except TypeError:
        raise DeclinedError(f"elements of {dtype}") from None
