"""A call's first collective, in which the ranks compare their problems and learn the whole."""

import functools
import hashlib
import json
import struct
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import torch

from .. import _native
from .._engines import engine_on
from .._layout import Place
from .._library import REMEMBERED_PLANS
from .._lists import MIXING_RULE, common_type
from .._problem import result_types
from .._request import Request
from .._types import LONG_NAMES
from .link import HEAD_BYTES, Link, empty_bytes, tensor_of
from .piece import Block, Piece, Task, block_of

NOTE_BYTES = 128
# What a note has left for states.
ENCLOSED_BYTES = NOTE_BYTES - HEAD_BYTES

# The status; whether the piece is on a GPU; 1 + its type's place in _TYPES, or 0 for an empty list;
# a digest of its device's target; its length; and digests of the two parts of its description.
_HEAD = struct.Struct("<BBHIqQQ")
assert _HEAD.size == HEAD_BYTES
_TYPES = tuple(LONG_NAMES)
_TYPE_OF_X = "the type of x"
_MASKED = "numpy.ma"
_MASKED_PASSES = ("not used", "used", "used with a pass that counts")


class Whole(NamedTuple):
    block: Block
    # Along the shard axis, one for each rank.
    lengths: tuple[int, ...]
    # Where this rank computes, and where the tensors lie that it sends.
    place: Place
    wire: Any
    # Whether each rank's own piece had told it the type and the wire.
    was_foreseen: bool
    # Whether all ranks run the same kernels.
    has_one_target: bool
    # All ranks' notes, on the device that they travelled by.
    notes: Any


def agree(link: Link, piece: Piece | None, enclosure: Any) -> Whole:
    """Raises on all ranks if any has failed, or if they differ. Only a failed rank has no piece."""
    head = piece and link.attempt(_head_of, piece)
    mine = tensor_of(head or b"", NOTE_BYTES).to(link.wire())
    if enclosure is not None:
        link.attempt(mine[HEAD_BYTES : HEAD_BYTES + enclosure.numel()].copy_, enclosure)
    everyones = empty_bytes(link.size * NOTE_BYTES, mine.device)
    heads = _HEAD.iter_unpack(link.gather(mine, everyones).tobytes())
    _, on_gpu, types, targets, lengths, calls, data = zip(*heads, strict=True)
    assert piece is not None

    holders = [rank for rank, number in enumerate(types) if number]
    _compare(link, piece, calls, range(link.size))
    _compare(link, piece, data, holders)
    dtype = common_type({_TYPES[number - 1] for number in set(types) if number})
    block = _any_block(link, piece, holders)._replace(type=dtype).with_length(sum(lengths))
    has_one_wire = len(set(on_gpu)) == 1 or not (link.takes_cpu and link.joins_gpus)
    return Whole(
        block,
        lengths,
        piece.place or _place_without_arrays(link, [on_gpu[rank] for rank in holders]),
        link.wire(all(on_gpu)),
        was_foreseen=bool(holders) and len(set(types)) == 1 and has_one_wire,
        has_one_target=len(set(targets)) == 1,
        notes=everyones,
    )


def _head_of(piece: Piece) -> bytes:
    call, data = _digests_of(*_subject_of(piece))
    if piece.block is None or piece.place is None:
        return _HEAD.pack(0, 0, 0, 0, 0, call, data)
    on_gpu, dtype = piece.place[0] != "cpu", 1 + _TYPES.index(piece.block.type)
    return _HEAD.pack(0, on_gpu, dtype, _target_of(piece.place), piece.block.length, call, data)


@functools.cache
def _target_of(place: Place) -> int:
    return zlib.crc32(engine_on(*place).target.encode())


def _subject_of(piece: Piece) -> tuple[Task, Block | None, tuple[str, ...], str]:
    return piece.task, piece.block, piece.out_types, repr(piece.parameters)


@functools.lru_cache(REMEMBERED_PLANS)
def _digests_of(*subject: Any) -> tuple[int, ...]:
    parts = [json.dumps(part).encode() for part in _description_of(*subject)]
    return tuple(int.from_bytes(hashlib.sha256(part).digest()[:8], "little") for part in parts)


def _description_of(
    task: Task, block: Block | None, out_types: tuple[str, ...], parameters: str
) -> tuple[dict[str, str], dict[str, str]]:
    """What all ranks must agree on, and what all with a tensor must."""
    request = task.request
    axes, shard_axis, types = request.axes, task.shard_axis, request.types
    # Two spellings can be told to mean the same only by a rank that is sure to have a tensor.
    if block is not None and not task.is_list:
        rank, shard_axis = len(block.lengths), block.axis
        axes = tuple(range(rank)) if axes is None else tuple(axis % rank for axis in axes)
        axes = axes if task.request.has_positions else tuple(sorted(axes))
        types = tuple(request.split(result_types(request, block.layout_at(_place_of(request))))[0])
    index_types = request.split(out_types)[1] if out_types else []
    call = {
        "dynreduce's release": _native.version,
        "x": "a list" if task.is_list else "a tensor",
        _MASKED: _MASKED_PASSES[task.masked_passes],
        "op": ", ".join(request.operations),
        "the operations' code": ascii(request.codes),
        "the parameters": parameters,
        "the other arrays": ", ".join(
            f"{each.label} of {LONG_NAMES[each.array.type]}" for each in request.operands
        )
        or "none",
        "axis": str(axes),
        "shard_axis": "unused" if task.is_flat else str(shard_axis),
        "dtype": ", ".join(LONG_NAMES[dtype] if dtype else "None" for dtype in types),
        "the type of the indices": str(index_types if set(index_types) - {"i64"} else "i64"),
    }
    for name in ("keepdims", "nan", "ties", "correction", "indices", "reproducible"):
        call[name] = str(getattr(request, name))
    if block is None:
        return call, {}
    return call, {_TYPE_OF_X: task.family_of(block), "the shape of x": task.pattern_of(block)}


def _place_of(request: Request) -> Place:
    """One where x could lie, for a question that needs no device."""
    return request.operands[0].array.place if request.operands else ("cpu", 0)


def _compare(link: Link, piece: Piece, digests: Sequence[int], ranks: Sequence[int]) -> None:
    for rank in ranks:
        if digests[rank] != digests[ranks[0]]:
            _raise_difference(link, piece, ranks[0], rank)


def _raise_difference(link: Link, piece: Piece, one: int, other: int) -> NoReturn:
    def description() -> str:
        call, data = _description_of(*_subject_of(piece))
        return json.dumps({name: _shortened(text) for name, text in (data | call).items()})

    ones, others = (json.loads(link.text_from(rank, description)) for rank in (one, other))
    differing = [name for name, text in ones.items() if others.get(name, text) != text]
    # A masked call brings an operation and an operand that its caller has not named.
    if _MASKED in differing and _MASKED_PASSES[0] in (ones[_MASKED], others[_MASKED]):
        differing = [_MASKED]
    differences = [
        f"{name} is {ones[name]} on rank {one}, but {others[name]} on rank {other}"
        for name in differing
    ]
    if ones["x"] == others["x"] == "a list" and _TYPE_OF_X in differing:
        differences.append(MIXING_RULE)
    raise ValueError(
        f"{link.name(other)} disagrees with {link.name(one)}: {'; '.join(differences)}"
    )


def _shortened(text: str) -> str:
    return text if len(text) < 200 else f"{text[:180]}... ({zlib.crc32(text.encode()):08x})"


def _any_block(link: Link, piece: Piece, holders: list[int]) -> Block:
    """This rank's, or for an empty list one like another rank's."""
    mine = piece.block
    if piece.task.is_flat or len(holders) == link.size:
        return mine or Block("f32", (0,), 0)
    if not holders:
        raise ValueError("x is an empty list on every rank, so it has no axes; pass axis=None")
    lengths = link.text_from(holders[0], lambda: json.dumps(mine and mine.lengths))
    return mine or block_of(piece.task, "f32", json.loads(lengths))


def _place_without_arrays(link: Link, others_on_gpu: list[int]) -> Place:
    wants_gpu = all(others_on_gpu) if others_on_gpu else not link.takes_cpu
    if wants_gpu and torch.cuda.is_available():
        return ("hip" if torch.version.hip else "cuda", link.gpu().index)
    return ("cpu", 0)
