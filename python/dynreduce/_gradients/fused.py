"""The backward passes that are kernels of the engine. Those of transforms are also operators."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import _backward
from .._engines import engine_on
from .._operation import Operation
from .._torch import is_plain, lacks_memory
from .._transform_api import transform
from .saved import only

Kernel = Callable[..., list[Any]]


def is_eager(*tensors: Any) -> bool:
    """Whether no part of PyTorch must see a call on these."""
    return not torch._C._len_torch_dispatch_stack() and all(
        is_plain(tensor) and not lacks_memory(tensor) for tensor in tensors
    )


def takes_text(x: Any) -> bool:
    """Whether the kernels that have an expression can run. The CPU's general path has none."""
    return x.device.type != "cpu" or _cpu_can_compile()


@functools.cache
def _cpu_can_compile() -> bool:
    return engine_on("cpu", 0).can_compile()


def half_scores(x: Any, axes: Sequence[int], half_mean: Any, root: Any, scale: Any) -> Any:
    """(x - mean) / 2 / root * scale, in the type of x."""
    inputs = {"half_mean": half_mean, "root": root, "scale": scale}
    # A transform must reduce something, and a count is the cheapest.
    text = "(x / 2 - half_mean) / root * scale"
    return transform(x, text, axes, results={"n": "count"}, inputs=inputs)


def shares(x: Any, axes: Sequence[int], kept: Any, top: Any, scale: Any, reproducible: bool) -> Any:
    """softmax(x) * scale, where `top` is near the largest element. Infinities that tie share."""
    term = "exp(x == top ? 0 : x - top)"
    return transform(
        x,
        f"{term} * (scale / total)",
        axes,
        results={"total": Operation("sum", expression=term)},
        inputs={"top": top, "scale": scale},
        where=kept,
        reproducible=reproducible,
    )


def _operator(name: str, schema: str, kernel: Kernel, describe: Kernel) -> Kernel:
    """An eager call goes straight to the kernel, since that takes less time."""
    operator = torch.library.custom_op(
        f"dynreduce::{name}_backward", kernel, mutates_args=(), schema=f"({schema}) -> Tensor[]"
    )
    operator.register_fake(describe)

    def call(*arguments: Any) -> list[Any]:
        tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
        return kernel(*arguments) if is_eager(*tensors) else list(operator(*arguments))

    return call


def _softmax(
    grad: Any, y: Any, kept: Any, axes: Sequence[int], is_log: bool, dtype: Any, reproducible: bool
) -> list[Any]:
    function = _backward.log_softmax_backward if is_log else _backward.softmax_backward
    dx = torch.empty_like(y, dtype=dtype)
    return [function(grad, y, axes, where=kept, out=dx, reproducible=reproducible)]


softmax = _operator(
    "softmax",
    "Tensor grad, Tensor y, Tensor? kept, int[] axes, bool is_log, ScalarType dtype, "
    "bool reproducible",
    _softmax,
    lambda grad, y, kept, axes, is_log, dtype, reproducible: [torch.empty_like(y, dtype=dtype)],
)


def _norm(
    grad: Any,
    x: Any,
    rstd: Any,
    mean: Any,
    weight: Any,
    axes: Sequence[int],
    weight_shape: Sequence[int] | None,
    bias_shape: Sequence[int] | None,
    parameter_dtype: Any,
    reproducible: bool,
) -> list[Any]:
    gradients = _backward.norm_backward(
        grad,
        x,
        axes,
        rstd=rstd,
        mean=mean,
        weight=weight,
        weight_shape=weight_shape,
        bias_shape=bias_shape,
        parameter_dtype=parameter_dtype,
        out=torch.empty_like(x),
        reproducible=reproducible,
    )
    return [gradient for gradient in gradients if gradient is not None]


def _describe_norm(grad: Any, x: Any, *others: Any) -> list[Any]:
    *shapes, dtype, _ = others[-4:]
    parameters = [x.new_empty(shape, dtype=dtype) for shape in shapes if shape is not None]
    return [torch.empty_like(x), *parameters]


norm = _operator(
    "norm",
    "Tensor grad, Tensor x, Tensor rstd, Tensor? mean, Tensor? weight, int[] axes, "
    "SymInt[]? weight_shape, SymInt[]? bias_shape, ScalarType parameter_dtype, bool reproducible",
    _norm,
    _describe_norm,
)

_TOTAL = {"total": Operation("sum", expression="exp(x - logsumexp)")}


def _cross_entropy(
    x: Any,
    logsumexp: Any,
    position: Any,
    kept: Any,
    by_shares: Any,
    by_loss: Any,
    axis: int,
    reproducible: bool,
) -> list[Any]:
    """softmax(x) * by_shares, less by_loss at the target's position."""
    # The total is 1 but for the rounding of logsumexp, which matters where that is large.
    dx, statistics = transform(
        x,
        "exp(x - logsumexp) * (grad / total)",
        axis,
        results=_TOTAL,
        inputs={"logsumexp": logsumexp, "grad": by_shares},
        where=kept,
        out=torch.empty_like(x),
        reproducible=reproducible,
        statistics=True,
    )
    # The difference may cancel, so it is taken before the rounding to x's type.
    logit = _bits(x).gather(axis, position).view(x.dtype).to(logsumexp.dtype)
    at_target = only(kept, (logit - logsumexp).exp() * (by_shares / statistics["total"]) - by_loss)
    _bits(dx).scatter_(axis, position, _bits(at_target.to(dx.dtype)))
    return [dx]


def _bits(tensor: Any) -> Any:
    """PyTorch's scatter may make a float32 copy of a narrow float, and takes no float of 8 bits."""
    return tensor.view(getattr(torch, f"int{8 * tensor.itemsize}"))


cross_entropy = _operator(
    "cross_entropy",
    "Tensor x, Tensor logsumexp, Tensor position, Tensor kept, Tensor by_shares, Tensor by_loss, "
    "int axis, bool reproducible",
    _cross_entropy,
    lambda x, *others: [torch.empty_like(x)],
)
