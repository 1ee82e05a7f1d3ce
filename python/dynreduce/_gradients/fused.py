"""The backward passes that are kernels of the engine. Each is also an operator, for compilers."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import _backward
from .._operation import Operation
from .._torch import is_plain, lacks_memory
from .._transform_api import transform
from .saved import only

Kernel = Callable[..., list[Any]]


def _operator(name: str, schema: str, kernel: Kernel, describe: Kernel) -> Kernel:
    """The kernel itself where no part of PyTorch must see the call, since that takes less time."""
    operator = torch.library.custom_op(
        f"dynreduce::{name}_backward", kernel, mutates_args=(), schema=f"({schema}) -> Tensor[]"
    )
    operator.register_fake(describe)

    def call(*arguments: Any) -> list[Any]:
        tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
        is_direct = not torch._C._len_torch_dispatch_stack() and all(
            is_plain(tensor) and not lacks_memory(tensor) for tensor in tensors
        )
        return kernel(*arguments) if is_direct else list(operator(*arguments))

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
