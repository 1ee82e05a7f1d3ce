"""Reductions of a tensor that is spread over the ranks of a torch.distributed group."""

from typing import Any as _Any

from . import _lazy

__all__ = ["dot", "reduce"]


def reduce(
    x: _Any,
    op: _Any,
    axis: _Any = None,
    *,
    shard_axis: int = 0,
    group: _Any = None,
    where: _Any = None,
    weights: _Any = None,
    inputs: _Any = None,
    keepdims: bool = False,
    dtype: _Any = None,
    out: _Any = None,
    nan: str = "propagate",
    ties: str = "first",
    correction: float = 0,
    indices: bool = False,
    reproducible: bool = False,
    **_unknown: _Any,
) -> _Any:
    """Reduces the whole of a sharded tensor. Every rank of the group must make the call.

        norm = dynreduce.distributed.reduce([p.grad for p in my_parameters], "norm2")
        token = dynreduce.distributed.reduce(my_logits, "argmax", axis=-1, shard_axis=-1)

    Args:
        x: This rank's piece, of PyTorch or NumPy, or a list of pieces. Without `axis`, a list's
            tensors may have any shapes, and count as if flattened and joined. A piece that is no
            list may be a numpy.ma array.
        shard_axis: Joined along this axis, in the order of the ranks, the pieces make the whole.
        group: A process group, by default that of all ranks.
        where, weights, inputs: They broadcast against this rank's piece, which is then no list.

    The other arguments are those of `dynreduce.reduce`. If ranks disagree on them, or one fails,
    all raise the same error. That goes for a misspelt keyword too.

    Returns:
        What `dynreduce.reduce` gives for the whole, on x's device, with the same bits on all ranks.
    """
    arguments = (op, axis, keepdims, dtype, nan, ties, correction, indices, reproducible)
    return _lazy.reduce_shards(
        "reduce", x, arguments, shard_axis, group, out, (where, weights, inputs), _unknown
    )


def dot(
    x: _Any,
    y: _Any,
    axis: _Any = None,
    *,
    shard_axis: int = 0,
    group: _Any = None,
    where: _Any = None,
    keepdims: bool = False,
    dtype: _Any = None,
    out: _Any = None,
    nan: str = "propagate",
    reproducible: bool = False,
    **_unknown: _Any,
) -> _Any:
    """`dynreduce.dot` of the wholes, from this rank's pieces. The rest is as in `reduce`."""
    arguments = ("sum", axis, keepdims, dtype, nan, "first", 0, False, reproducible)
    return _lazy.reduce_shards(
        "dot", x, arguments, shard_axis, group, out, (where, None, None, y), _unknown
    )
