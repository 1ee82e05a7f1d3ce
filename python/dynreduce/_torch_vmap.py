"""The operator under torch.vmap: one call, in which the batch is a first axis that is kept."""

from collections.abc import Sequence
from typing import Any

import torch

from ._torch_operator import Given, describe, operators

# Where offsets and take are among the operator's arguments, of which x is the first.
_POSITIONS = slice(1 + Given._fields.index("offsets"), 2 + Given._fields.index("take"))


def _batched(info: Any, batch_axes: tuple[Any, ...], x: Any, *others: Any) -> tuple[Any, Any]:
    arguments = [x, *others]
    if any(axis is not None for axis in batch_axes[_POSITIONS]):
        return one_by_one(torch.ops.dynreduce.reduce, info.batch_size, batch_axes, arguments)
    before = arguments[: _POSITIONS.start]
    places = [i for i, each in enumerate(before) if isinstance(each, torch.Tensor)]
    for i in places:
        tensor, axis = arguments[i], batch_axes[i]
        arguments[i] = tensor.unsqueeze(0) if axis is None else tensor.movedim(axis, 0)

    # The call on one sample is checked first, since an axis out of its range could be the batch's.
    samples = list(arguments)
    for i in places:
        samples[i] = torch.empty(arguments[i].shape[1:], dtype=arguments[i].dtype, device="meta")
    samples[_POSITIONS] = [
        None if each is None else each.to("meta") for each in samples[_POSITIONS]
    ]
    describe(*samples)

    given = Given(*arguments[1:])
    are_targets = [False, *[operand.is_target for operand in given.operands()]]
    are_targets = are_targets[: len(places)]
    rank = max(samples[i].ndim for n, i in enumerate(places) if not are_targets[n])
    for i, is_target in zip(places, are_targets, strict=True):
        tensor = arguments[i]
        if not is_target:
            tensor = tensor[(slice(None), *[None] * (1 + rank - tensor.ndim))]
        # A transform's operands may not enlarge x, and a target does not broadcast.
        if i == 0 or is_target:
            tensor = tensor.expand(info.batch_size, *tensor.shape[1:])
        arguments[i] = tensor

    axes = range(rank) if given.axes is None or not rank else given.axes
    given = Given(*arguments[1:])._replace(axes=[axis % rank + 1 for axis in axes])
    results = torch.ops.dynreduce.reduce(arguments[0], *given)
    return results, [0] * len(results)


def one_by_one(
    operator: Any, size: int, batch_axes: Sequence[Any], arguments: Sequence[Any]
) -> tuple[Any, Any]:
    """For lists, and for samples with segments of their own, which no one call can have."""

    def sample(number: int, each: Any, axis: Any) -> Any:
        if isinstance(axis, list):
            return [sample(number, *pair) for pair in zip(each, axis, strict=True)]
        if axis is None:
            return each
        # An empty batch has no sample, so one of zeros shows the results' shapes and types.
        return each.select(axis, number) if size else each.sum(axis, dtype=each.dtype)

    calls = [
        operator(*[sample(number, *pair) for pair in zip(arguments, batch_axes, strict=True)])
        for number in range(max(size, 1))
    ]
    results = [torch.stack(samples)[:size] for samples in zip(*calls, strict=True)]
    return results, [0] * len(results)


def _refuse_out(*arguments: Any) -> None:
    raise ValueError("a call under torch.vmap takes no out, as in PyTorch; use its result")


def register_vmap() -> None:
    torch.library.register_vmap("dynreduce::reduce_for", _refuse_out, lib=operators)
    torch.library.register_vmap("dynreduce::reduce", _batched, lib=operators)
