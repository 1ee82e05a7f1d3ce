"""The derivative of a product, without a division, so that zeros need no special case."""

from collections.abc import Sequence
from typing import Any

import torch

# Two such powers of two span all of float64, and each is a normal number.
_LARGEST_EXPONENT = 1022


def products_of_others(x: Any, axes: Sequence[int]) -> Any:
    """For each element, the product of those before it times the product of those after it."""
    if not axes:
        return torch.ones_like(x)
    last = tuple(range(x.ndim - len(axes), x.ndim))
    moved = x.movedim(tuple(axes), last)
    rows = moved.flatten(last[0]).double()

    # Each element gives up a power of two, chosen so that all running products stay near 1.
    logarithms = rows.detach().abs().log2().nan_to_num(0, 0, 0)
    running = logarithms.cumsum(-1).round()
    exponents = running - _shifted(running, 0)
    rows = _times_power_of_two(rows, -exponents)

    before = _shifted(rows, 1).cumprod(-1)
    after = _shifted(rows.flip(-1), 1).cumprod(-1).flip(-1)
    others = _times_power_of_two(before * after, running[..., -1:] - exponents)
    return others.reshape(moved.shape).movedim(last, tuple(axes))


def _shifted(rows: Any, first: float) -> Any:
    return torch.cat([torch.full_like(rows[..., :1], first), rows[..., :-1]], -1)


def _times_power_of_two(numbers: Any, exponents: Any) -> Any:
    half = (exponents / 2).floor()
    for part in (half, exponents - half):
        numbers = numbers * part.clamp(-_LARGEST_EXPONENT, _LARGEST_EXPONENT).exp2()
    return numbers
