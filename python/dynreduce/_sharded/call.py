"""The course of a call. Which collectives follow the first depends only on what all ranks know."""

from typing import Any

import torch

from .._request import Arguments, refuse_keywords
from .agreement import agree
from .link import Link
from .piece import Piece, pieces_of
from .routes import Enclosed, Kept, Scattered


def reduce_shards(*arguments: Any) -> Any:
    if torch.compiler.is_dynamo_compiling():
        return torch.compiler.disable(_reduce)(*arguments)
    if torch._C._are_functorch_transforms_active():
        # They would wrap the messages' buffers, and hide the tangents of forward_ad.
        with torch._C._DisableFuncTorch():
            return _reduce(*arguments)
    return _reduce(*arguments)


def _reduce(
    function: str,
    x: Any,
    arguments: Arguments,
    shard_axis: Any,
    group: Any,
    out: Any,
    others: tuple[Any, ...],
    unknown: dict[str, Any],
) -> Any:
    link = Link(group, _gpu_of(x))
    link.attempt(refuse_keywords, function, unknown)
    prepared = link.attempt(pieces_of, x, arguments, shard_axis, out, others)
    if prepared is None:
        return _reduce_piece(link, None)
    pieces, masked = prepared
    results = [_reduce_piece(link, piece) for piece in pieces]
    return masked.result(results) if masked else results[0]


def _reduce_piece(link: Link, piece: Piece | None) -> Any:
    """A rank that has failed has no piece, and raises once it has told the others."""
    early = piece and link.attempt(_route_for_own_piece, link, piece)
    whole = agree(link, piece, early.records if isinstance(early, Enclosed) else None)
    assert piece is not None

    if early and whole.was_foreseen and (whole.has_one_target or isinstance(early, Scattered)):
        return early.run(whole)
    route: Kept | Scattered | None
    if piece.task.keeps(whole.block):
        route = link.attempt(Kept, link, piece, whole)
    else:
        records = early and early.records
        route = link.attempt(Scattered, link, piece, whole.block, whole.place, whole.wire, records)
    link.settle()
    assert route is not None
    return route.run(whole)


def _route_for_own_piece(link: Link, piece: Piece) -> Enclosed | Scattered | None:
    """As if all pieces were like this one. They usually are, which saves a collective."""
    block, place = piece.block, piece.place
    if block is None or place is None or piece.task.keeps(block):
        return None
    # An empty piece has no positions, but the whole may.
    block = block.with_length(1)
    wire = link.wire(all_on_gpus=place[0] != "cpu")
    enclosed = Enclosed.if_possible(link, piece, block, place)
    return enclosed or Scattered(link, piece, block, place, wire)


def _gpu_of(x: Any) -> Any:
    first = x[0] if isinstance(x, (list, tuple)) and x else x
    return first.device if isinstance(first, torch.Tensor) and first.is_cuda else None
