"""PyTorch has no CPU kernel for the RMS norm's gradient, so this stands in for its own."""

from collections.abc import Sequence
from typing import Any

import torch


def rms_norm_backward(
    grad: Any, x: Any, shape: Sequence[int], rstd: Any, weight: Any, wanted: Sequence[bool]
) -> tuple[Any, Any]:
    grad = grad.to(torch.promote_types(grad.dtype, rstd.dtype))
    normal = x * rstd
    dx = dweight = None
    if wanted[0]:
        scaled = grad if weight is None else grad * weight
        along = (scaled * normal).mean(tuple(range(-len(shape), 0)), keepdim=True)
        dx = ((scaled - normal * along) * rstd).to(x.dtype).contiguous()
    if wanted[1] and weight is not None:
        dweight = (grad * normal).sum_to_size(shape).to(weight.dtype).contiguous()
    return dx, dweight
