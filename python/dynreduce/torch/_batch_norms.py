"""Rules for the batch norms. See _reductions.py.

PyTorch's own kernels, cuDNN and MIOpen all save the mean and 1 / sqrt(var + eps). So either of
ours, forward or backward, may be paired with one of theirs.
"""

from typing import Any

from ._array import Array, DeclinedError
from ._norm_steps import Norm, arithmetic_of
from ._script import Script, elementwise
from ._speed import SMALL_IMAGE, decline_on_cpu

_EVALUATION = "a batch norm that does not train"
_RSTD = "1 / sqrt(x + eps)"


def _over_batch(script: Script, x: Array, eps: float) -> Norm:
    # With constant data the CPU's kernel then takes 0 for 1 / 0, and a GPU's does not.
    if not eps > 0:
        raise DeclinedError("an eps that is not positive")
    if x.rank < 2 or x.size == 0:
        raise DeclinedError("empty input" if x.size == 0 else "an input without channels")
    return Norm(script, x, x.axes_besides((1,)), (1,))


def _innermost_axes(x: Array) -> tuple[int, ...]:
    """The channels or the pixels, whichever lie side by side."""
    pixels = tuple(range(2, x.rank))
    steps = [x.strides[axis] for axis in pixels if x.shape[axis] > 1]
    return pixels if steps and (x.shape[1] == 1 or min(steps) < x.strides[1]) else (1,)


def _running(mean: Array | None, var: Array | None) -> tuple[Array, Array]:
    if mean is None or var is None:
        raise DeclinedError("missing running statistics")
    return mean, var


def forward(
    script: Script,
    x: Array,
    weight: Array | None,
    bias: Array | None,
    running_mean: Array | None,
    running_var: Array | None,
    training: bool,
    momentum: float,
    eps: float,
) -> None:
    norm = _over_batch(script, x, eps)
    # Without a fused activation, cuDNN's backward needs nothing from its reserve.
    if len(script.results) > 3:
        script.leave_unwritten(script.result(3))
    if not training:
        _evaluate(norm, weight, bias, *_running(running_mean, running_var), eps)
        return
    if running_mean is None and running_var is None:
        norm.forward("layer_norm", weight, bias, eps, script.result(), script.results[1:3])
        return

    running_mean, running_var = _running(running_mean, running_var)
    count = x.size_along(norm.axes)
    if count == 1:
        raise DeclinedError("no degrees of freedom")
    statistics = [*script.results[1:3], None]
    mean, _, var = norm.forward("layer_norm", weight, bias, eps, script.result(), statistics)
    unbiased = momentum * count / (count - 1)
    updates = [
        elementwise(running_mean, expression="x", alpha=momentum, beta=1 - momentum),
        elementwise(running_var, expression="variance", alpha=unbiased, beta=1 - momentum),
    ]
    script.assign(mean, updates, {"variance": var})


def _evaluate(
    norm: Norm, weight: Array | None, bias: Array | None, mean: Array, var: Array, eps: float
) -> None:
    script, x = norm.script, norm.x
    decline_on_cpu(script, x, _EVALUATION)
    # A kernel reads at most three arrays beside x, so the weight is folded into a scale first.
    scale = script.temporary(arithmetic_of(x, var), var.shape)
    folded = _RSTD if weight is None else f"weight * ({_RSTD})"
    terms = [elementwise(scale, expression=folded, parameters={"eps": eps})]
    inputs = {"weight": weight and weight.reshaped(var.shape)}
    # Only some of PyTorch's kernels save these when they do not train.
    if script.results[1] is not None and script.result(1).size > 0:
        terms.append(elementwise(script.result(1), expression="mean"))
        terms.append(elementwise(script.result(2), expression=_RSTD, parameters={"eps": eps}))
        inputs["mean"] = mean.reshaped(var.shape)
    script.assign(var, terms, inputs)

    factors = {"mean": mean, "scale": scale, "bias": bias}
    script.map(
        "(x - mean) * scale" if bias is None else "(x - mean) * scale + bias",
        x,
        _innermost_axes(x),
        script.result(),
        {name: norm.parameter(array) for name, array in factors.items()},
    )


def forward_without_statistics(
    script: Script, x: Array, weight: Array | None, bias: Array | None, *rest: Any
) -> None:
    forward(script, x, weight, bias, None, None, *rest)


def forward_with_update(script: Script, *arguments: Any) -> None:
    x, weight, bias, running_mean, running_var, momentum, eps = arguments
    forward(script, x, weight, bias, running_mean, running_var, True, momentum, eps)


def backward(
    script: Script,
    grad: Array,
    x: Array,
    weight: Array | None,
    running_mean: Array | None,
    running_var: Array | None,
    mean: Array | None,
    rstd: Array | None,
    training: bool,
    eps: float,
    *_: Any,
) -> None:
    norm = _over_batch(script, x, eps)
    dx, dweight, dbias = script.results
    if training:
        if mean is None or rstd is None:
            raise DeclinedError("missing saved statistics")
        pixels = x.size_along(range(2, x.rank))
        if 1 < pixels < SMALL_IMAGE and x.is_packed() and x.type in ("f32", "f64"):
            decline_on_cpu(script, x, "a batch norm's gradient for small images")
        norm.backward(grad, mean, rstd, weight, dx, dweight, dbias)
        return

    decline_on_cpu(script, x, _EVALUATION)
    mean, var = _running(running_mean, running_var)
    rstd = script.temporary(arithmetic_of(x, var), var.shape)
    script.assign(var, [elementwise(rstd, expression=_RSTD, parameters={"eps": eps})])
    norm.parameter_gradients(grad, mean, rstd, dweight, dbias)
    if dx is not None:
        script.map(
            "x * rstd" if weight is None else "x * (rstd * weight)",
            grad.reshaped(x.shape),
            _innermost_axes(dx),
            dx,
            {"rstd": norm.parameter(rstd), "weight": norm.parameter(weight)},
        )


def vendor_backward(script: Script, x: Array, grad: Array, *arguments: Any) -> None:
    """That of cuDNN and MIOpen, which autograd calls only for a layer that trains."""
    weight, running_mean, running_var, mean, rstd, eps, *_ = arguments
    backward(script, grad, x, weight, running_mean, running_var, mean, rstd, True, eps)
