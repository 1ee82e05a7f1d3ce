"""The table of the operations' derivatives.

They are written in differentiable functions, so autograd derives the higher derivatives, vmap
batches them, and torch.compile fuses them.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from .._api import dot
from .._request import Request
from . import fused
from .products import products_of_others
from .reduced import Reduced, Term, both
from .saved import Derivative, cast, holds, only


class Output(NamedTuple):
    """One operation's arrays, with the reduced axes kept. Those that were not saved are None."""

    operation: str
    given_grad: Any
    value: Any
    position: Any


def _grad(r: Reduced, output: Output) -> Any:
    return cast(output.given_grad, r.real)


def _precise_value(r: Reduced, output: Output) -> Any:
    """One that was rounded to a narrower type, or has overflowed it, is computed again."""
    is_precise = output.value is not None and output.value.dtype == r.real
    return output.value if is_precise else r.computed(output.operation)


def _bounding_value(r: Reduced, output: Output) -> Any:
    """For a comparison with the elements, a type that holds those is precise enough."""
    is_enough = holds(output.value.dtype, r.given_x.dtype)
    return (output.value if is_enough else r.computed(output.operation)).detach()


def _over(tensor: Any, root: Any) -> Any:
    """At its kink a root has the derivative 0, as in PyTorch."""
    return tensor / only(root != 0, root, torch.inf)


def _scores(r: Reduced, scale: Any, root: Any, is_centred: bool) -> Term:
    """scale * weights * (x - mean) / root, which is the form of every spread's derivative."""
    if r.fuses:
        half_mean = r.computed("mean") / 2 if is_centred else torch.zeros_like(scale)
        root = torch.ones_like(scale) if root is None else only(root != 0, root, torch.inf)
        return Term(fused.half_scores(r.given_x, r.saved.axes, half_mean, root, scale * 2))
    scale, slope = (scale * 2, r.half_deviations) if is_centred else (scale, r.x)
    slope = slope if root is None else _over(slope, root)
    return Term(scale, slope if r.weights is None else slope * r.weights)


def _sum(r: Reduced, output: Output) -> Term:
    return Term(output.given_grad, r.given_weights)


def _sum_by_weights(r: Reduced, output: Output) -> Term:
    return Term(output.given_grad, r.given_x)


def _mean(r: Reduced, output: Output) -> Term:
    return Term(_grad(r, output) / r.count, r.weights)


def _mean_by_weights(r: Reduced, output: Output) -> Term:
    return Term(_grad(r, output) / r.count * 2, r.half_deviations / r.unit)


def _var(r: Reduced, output: Output) -> Term:
    return _scores(r, _grad(r, output) / r.freedom * 2, None, is_centred=True)


def _var_by_weights(r: Reduced, output: Output) -> Term:
    excess = 4 * r.half_deviations.square() - _precise_value(r, output)
    return Term(_grad(r, output) / r.freedom, excess / r.unit)


def _std(r: Reduced, output: Output) -> Term:
    return _scores(r, _grad(r, output) / r.freedom, _precise_value(r, output), is_centred=True)


def _std_by_weights(r: Reduced, output: Output) -> Term:
    std = _precise_value(r, output)
    excess = 4 * _over(r.half_deviations, std).square() - 1
    return Term(_grad(r, output) / r.freedom / 2, excess * (std / r.unit))


def _norm1(r: Reduced, output: Output) -> Term:
    return Term(output.given_grad, r.signs)


def _norm2(r: Reduced, output: Output) -> Term:
    return _scores(r, _grad(r, output), _precise_value(r, output), is_centred=False)


def _rms(r: Reduced, output: Output) -> Term:
    return _scores(r, _grad(r, output) / r.count, _precise_value(r, output), is_centred=False)


def _sumsq(r: Reduced, output: Output) -> Term:
    return _scores(r, _grad(r, output) * 2, None, is_centred=False)


def _logsum(r: Reduced, output: Output) -> Term:
    return Term(_grad(r, output) / r.total(r.x))


def _logsumexp(r: Reduced, output: Output) -> Term:
    value, saved = _bounding_value(r, output).to(r.real), r.saved
    if r.fuses:
        grad, reproducible = _grad(r, output), saved.request.reproducible
        return Term(fused.shares(r.given_x, saved.axes, r.kept, value, grad, reproducible))
    # Clamped, infinities that tie share the gradient, as those of max do.
    largest = torch.finfo(r.real).max
    shifted = r.x.clamp(-largest, largest) - value.clamp(-largest, largest)
    shares = only(r.kept, shifted, -torch.inf).exp()
    # They add up to 1 but for the rounding of the value, which matters where that is large.
    return Term(_over(_grad(r, output), r.total(shares)), shares)


def _product(r: Reduced, output: Output, chosen: Any) -> Term:
    factors = only(chosen, r.x, 1).expand(r.saved.shape)
    return Term(output.given_grad, products_of_others(factors, r.saved.axes), chosen)


def _prod(r: Reduced, output: Output) -> Term:
    return _product(r, output, r.kept)


def _prod_nonzero(r: Reduced, output: Output) -> Term:
    return _product(r, output, r.x != 0)


def _extreme(r: Reduced, output: Output) -> Term:
    is_absolute = output.operation == "absmax"
    slope = r.signs if is_absolute else None
    if output.position is not None:
        return Term(output.given_grad, slope, both(r.kept, r.is_at(r.spread(output.position))))
    value = r.spread(_bounding_value(r, output))
    x = r.given_x.detach().to(value.dtype)
    # A NaN that is not left out is the result.
    ties = both(r.kept, ((x.abs() if is_absolute else x) == value) | x.isnan())
    return Term(_grad(r, output) / r.total(ties).clamp(min=1), slope, ties)


class Rule(NamedTuple):
    by_x: Callable[[Reduced, Output], Term]
    by_weights: Callable[[Reduced, Output], Term] | None = None
    # What a rule does not read is not kept alive, and may be overwritten before the backward pass.
    reads_x: bool = True
    reads_value: bool = False
    # Whether it also holds with offsets or take, for which segments.py gives the quantities.
    takes_segments: bool = False


RULES = {
    "sum": Rule(_sum, _sum_by_weights, reads_x=False, takes_segments=True),
    "mean": Rule(_mean, _mean_by_weights, reads_x=False, takes_segments=True),
    "var": Rule(_var, _var_by_weights),
    "std": Rule(_std, _std_by_weights, reads_value=True),
    "norm1": Rule(_norm1),
    "norm2": Rule(_norm2, reads_value=True),
    "rms": Rule(_rms, reads_value=True),
    "sumsq": Rule(_sumsq),
    "logsum": Rule(_logsum),
    "logsumexp": Rule(_logsumexp, reads_value=True),
    "prod": Rule(_prod),
    "prod_nonzero": Rule(_prod_nonzero),
    "min": Rule(_extreme, reads_value=True, takes_segments=True),
    "max": Rule(_extreme, reads_value=True, takes_segments=True),
    "absmax": Rule(_extreme, reads_value=True, takes_segments=True),
}


def places_of(request: Request) -> list[tuple[str, int, int | None]]:
    """For each operation, the numbers of its values and its indices among the result's arrays."""
    places: list[tuple[str, int, int | None]] = []
    number = 0
    for operation in request.operations:
        has_indices = request.has_indices(operation)
        places.append((operation, number, number + 1 if has_indices else None))
        number += 2 if has_indices else 1
    return places


def _reads(
    request: Request, x_type: Any, results: Sequence[Any], reads_x_too: bool
) -> tuple[bool, list[int]]:
    reads_x, numbers = reads_x_too or request.nan == "omit", []
    for operation, value, index in places_of(request):
        if index is not None:
            reads_x = reads_x or operation == "absmax"
            numbers.append(index)
        elif operation in RULES:
            reads_x = reads_x or RULES[operation].reads_x
            numbers += [value] if RULES[operation].reads_value else []
    return reads_x, numbers


def summed_terms(r: Reduced, summed: Callable[[Any, str, Term], Any]) -> dict[str, Any]:
    """The gradients. `summed` adds a term up to the shape of the input with that label."""
    saved = r.saved
    parts: dict[str, list[Any]] = {label: [] for label in saved.wanted}
    for operation, value, index in places_of(saved.request):
        if saved.grads[value] is None:
            continue
        position = None if index is None else saved.results[index]
        arrays = map(r.with_axes, (saved.grads[value], saved.results[value], position))
        output, rule = Output(operation, *arrays), RULES[operation]
        for label, derive in (("x", rule.by_x), (r.weights_label, rule.by_weights)):
            if label in parts and derive is not None:
                parts[label].append(summed(r, label, derive(r, output)))
    return {
        label: saved.shaped_like(label, functools.reduce(torch.add, own))
        for label, own in parts.items()
        if own
    }


def broadcast_sum(r: Reduced, label: str, term: Term) -> Any:
    """The term, added up along the axes on which this input was broadcast."""
    saved, (scale, slope, chosen) = r.saved, term
    chosen = r.kept if chosen is None else chosen
    axes = saved.broadcast_axes(label)
    if axes and slope is not None and saved.may_fuse:
        # The common shape may be far larger than any input, so it gets no temporary.
        return dot(
            scale.expand(saved.shape),
            slope,
            axes,
            where=chosen,
            keepdims=True,
            dtype=r.real,
            reproducible=saved.request.reproducible,
        )
    # A lone product is rounded once in any type, so narrow floats need no wide copies.
    dtype = saved.wanted[label].dtype
    is_lone = not axes and len(saved.request.operations) == 1 and dtype.itemsize > 1
    if not is_lone or (slope is not None and not scale.dtype == slope.dtype == dtype):
        dtype = r.real
    gradient = cast(scale, dtype)
    if slope is not None:
        # A second derivative multiplies the slope by 0 where it is not chosen.
        slope = cast(slope, dtype)
        gradient = gradient * (only(chosen, slope) if torch.is_grad_enabled() else slope)
    return saved.total(only(chosen, gradient), axes)


REDUCTION = Derivative(_reads, lambda saved: summed_terms(Reduced(saved), broadcast_sum))
