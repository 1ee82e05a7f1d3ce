"""The table of the transforms' derivatives.

An ordinary backward pass is one fused kernel. One that is itself differentiated or batched takes
the formula beside that, as does a gradient that comes through the statistics of a normalisation.
"""

from collections.abc import Sequence
from typing import Any

import torch

from .._request import Request
from .._transform_api import log_softmax, softmax
from . import fused
from .saved import Derivative, Saved, cast, holds, only


def _real(saved: Saved, tensor: Any) -> Any:
    return cast(tensor, saved.real)


def _softmax_reads(
    request: Request, x_type: Any, results: Sequence[Any], _: bool
) -> tuple[bool, list[int]]:
    """A result that is narrower than x has lost digits, and is computed again."""
    return (False, [0]) if holds(results[0].dtype, x_type) else (True, [])


def _softmax(saved: Saved) -> dict[str, Any]:
    request, kept, y = saved.request, saved.input("where"), saved.results[0]
    is_log = request.operations[0] == "log_softmax"
    if y is None:
        function = log_softmax if is_log else softmax
        y = function(saved.inputs["x"], saved.axes, where=kept, reproducible=request.reproducible)
    grad, by_logsumexp = (*saved.grads, None)[:2]
    if saved.may_fuse and by_logsumexp is None:
        dtype = saved.wanted["x"].dtype
        (dx,) = fused.softmax(grad, y, kept, saved.axes, is_log, dtype, request.reproducible)
        return {"x": dx}

    shares = _real(saved, y).exp() if is_log else _real(saved, y)
    dx = 0 if by_logsumexp is None else shares * by_logsumexp
    if grad is not None:
        grad = only(kept, _real(saved, grad))
        if is_log:
            dx = dx + (grad - shares * saved.total(grad))
        else:
            dx = dx + shares * (grad - saved.total(grad * shares))
    return {"x": saved.shaped_like("x", only(kept, dx))}


def _norm_reads(
    request: Request, x_type: Any, results: Sequence[Any], _: bool
) -> tuple[bool, list[int]]:
    return True, [1] if request.operations[0] == "rms_norm" else [1, 2]


def _norm(saved: Saved) -> dict[str, Any]:
    if saved.request.operations[0] == "rms_norm":
        mean, rstd = None, saved.results[1]
        (grad, by_rstd), by_mean, by_var = saved.grads, None, None
    else:
        mean, rstd = saved.results[1:3]
        grad, by_mean, by_rstd, by_var = saved.grads
    x, weight = saved.inputs["x"], saved.input("weight")
    parameters = [label for label in ("weight", "bias") if label in saved.wanted]
    has_floats = x.is_floating_point() and (weight is None or weight.is_floating_point())
    if saved.may_fuse and has_floats and all(each is None for each in saved.grads[1:]):
        shapes = [saved.wanted[n].shape if n in parameters else None for n in ("weight", "bias")]
        types = {saved.wanted[label].dtype for label in parameters}
        dtype = types.pop() if len(types) == 1 else saved.real
        gradients = fused.norm(
            grad, x, rstd, mean, weight, saved.axes, *shapes, dtype, saved.request.reproducible
        )
        return dict(zip(["x", *parameters], gradients, strict=True))

    deviations = _real(saved, x) if mean is None else _real(saved, x) - mean
    normal, n = deviations * rstd, saved.length
    dx: Any = 0
    by_label: dict[str, Any] = {}
    if grad is not None:
        grad = _real(saved, grad)
        for label in parameters:
            terms = grad * normal if label == "weight" else grad
            summed = saved.total(terms, saved.broadcast_axes(label))
            by_label[label] = saved.shaped_like(label, summed)
        grad = grad if weight is None else grad * _real(saved, weight)
        centred = grad if mean is None else grad - saved.total(grad) / n
        dx = (centred - normal * (saved.total(grad * normal) / n)) * rstd
    if by_mean is not None:
        dx = dx + by_mean / n
    if by_rstd is not None:
        dx = dx - normal * (by_rstd / n * rstd * rstd)
    if by_var is not None:
        dx = dx + deviations * (by_var / n * 2)
    if "x" in saved.wanted:
        by_label["x"] = saved.shaped_like("x", dx)
    return by_label


def _cross_entropy(saved: Saved) -> dict[str, Any]:
    request, x, (axis,) = saved.request, saved.inputs["x"], saved.axes
    assert request.transform is not None
    target = saved.with_axes(saved.inputs["target"]).long()
    logsumexp = saved.with_axes(saved.results[1])
    by_loss, by_logsumexp = (saved.with_axes(_real(saved, grad)) for grad in saved.grads)

    kept = target != request.transform.ignore_index
    position = target.clamp(0, saved.length - 1)
    if by_loss is None:
        by_loss = torch.zeros_like(by_logsumexp)
    else:
        # On a GPU, a target that is out of range has given a loss of NaN.
        by_loss = only(kept, only(position == target, by_loss, torch.nan))
    by_shares = by_loss
    if by_logsumexp is not None:
        by_shares, kept = by_loss + by_logsumexp, kept | logsumexp.isfinite()

    if saved.may_fuse and fused.takes_text(x):
        (dx,) = fused.cross_entropy(
            x, logsumexp, position, kept, by_shares, by_loss, axis, request.reproducible
        )
        return {"x": dx}
    shares = softmax(x, axis, where=kept, dtype=saved.real, reproducible=request.reproducible)
    return {"x": saved.shaped_like("x", (shares * by_shares).scatter_add(axis, position, -by_loss))}


TRANSFORMS = {
    "softmax": Derivative(_softmax_reads, _softmax),
    "log_softmax": Derivative(_softmax_reads, _softmax),
    "rms_norm": Derivative(_norm_reads, _norm),
    "layer_norm": Derivative(_norm_reads, _norm),
    "cross_entropy": Derivative(lambda *_: (True, [1]), _cross_entropy),
}
# Their derivatives read statistics, so the call writes those even if the caller wants none.
WITH_STATISTICS = ("rms_norm", "layer_norm", "cross_entropy")
