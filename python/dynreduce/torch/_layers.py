"""Rules for the softmaxes, and for the layer, RMS and group norms. See _reductions.py."""

from collections.abc import Sequence
from typing import Any

import torch

from .._torch import torch_type
from ._array import Array
from ._norm_steps import Norm, arithmetic_of
from ._reductions import axes_of
from ._script import Script
from ._speed import SMALL_IMAGE, decline_on_cpu


def softmax(function: str, script: Script, x: Array, dim: int, *_: Any) -> None:
    axes = axes_of(x, dim)
    # We take a logarithm for one row at a time. Below 32 elements PyTorch's loops lose more.
    if function == "log_softmax" and axes == (x.rank - 1,) and 32 <= x.shape[-1] < 512:
        decline_on_cpu(script, x, "a log_softmax of short rows")
    script.transform(function, x, axes, script.result())


def softmax_backward(
    function: str, script: Script, grad: Array, y: Array, dim: int, *_: Any
) -> None:
    inputs = {"y": y.reshaped(grad.shape)}
    script.transform(function, grad, axes_of(grad, dim), script.result(), inputs)


def _over_last_axes(script: Script, x: Array, shape: Sequence[int]) -> Norm:
    axes = tuple(range(x.rank - len(shape), x.rank))
    return Norm(script, x, axes, axes)


def layer_norm(
    script: Script,
    x: Array,
    shape: Sequence[int],
    weight: Array | None,
    bias: Array | None,
    eps: float,
) -> None:
    norm = _over_last_axes(script, x, shape)
    norm.forward("layer_norm", weight, bias, eps, script.result(), script.results[1:])


def layer_norm_backward(
    script: Script,
    grad: Array,
    x: Array,
    shape: Sequence[int],
    mean: Array,
    rstd: Array,
    weight: Array | None,
    *_: Any,
) -> None:
    _over_last_axes(script, x, shape).backward(grad, mean, rstd, weight, *script.results)


def rms_norm(
    script: Script, x: Array, shape: Sequence[int], weight: Array | None, eps: float | None
) -> None:
    if eps is None:
        eps = torch.finfo(torch_type(arithmetic_of(x))).eps
    norm = _over_last_axes(script, x, shape)
    norm.forward("rms_norm", weight, None, eps, script.result(), script.results[1:])


def rms_norm_backward(
    script: Script,
    grad: Array,
    x: Array,
    shape: Sequence[int],
    rstd: Array,
    weight: Array | None,
    *_: Any,
) -> None:
    _over_last_axes(script, x, shape).backward(grad, None, rstd, weight, *script.results)


def _over_groups(
    script: Script, x: Array, batch: int, channels: int, pixels: int, groups: int
) -> Norm:
    own = x.shape[:2] == (batch, channels)
    grouped = x.reshaped((batch, groups, channels // groups, *(x.shape[2:] if own else (pixels,))))
    return Norm(script, grouped, tuple(range(2, grouped.rank)), (1, 2))


def group_norm(
    script: Script,
    x: Array,
    weight: Array | None,
    bias: Array | None,
    batch: int,
    channels: int,
    pixels: int,
    groups: int,
    eps: float,
) -> None:
    if pixels < SMALL_IMAGE and x.is_packed():
        decline_on_cpu(script, x, "a group norm of small images")
    norm = _over_groups(script, x, batch, channels, pixels, groups)
    norm.forward("layer_norm", weight, bias, eps, script.result(), script.results[1:])


def group_norm_backward(
    script: Script,
    grad: Array,
    x: Array,
    mean: Array,
    rstd: Array,
    weight: Array | None,
    batch: int,
    channels: int,
    pixels: int,
    groups: int,
    *_: Any,
) -> None:
    # The weight's gradient takes us a second read.
    if pixels < SMALL_IMAGE or x.is_packed():
        decline_on_cpu(script, x, "this gradient of a group norm")
    norm = _over_groups(script, x, batch, channels, pixels, groups)
    norm.backward(grad, mean, rstd, weight, *script.results)
