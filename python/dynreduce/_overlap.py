"""The check that `out` has memory of its own, for the calls that fill it by a copy.

The engine checks the others, but here it sees only the temporary arrays.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from . import _native


class Region(NamedTuple):
    # What the addresses count in: a device, or the storage of a tensor that is only being traced.
    space: Hashable
    memory: _native.Memory
    label: str
    shape: tuple[int, ...]

    def may_overlap(self, other: "Region") -> bool:
        return self.space == other.space and self.memory.may_overlap(other.memory)


def labelled_outs(outs: Sequence[Any]) -> list[tuple[str, Any]]:
    return [("out", out) for out in outs]


def refuse_overlap(outs: Sequence[Region], inputs: Sequence[Region]) -> None:
    for number, out in enumerate(outs):
        if out.memory.may_overlap_itself():
            raise ValueError("out overlaps itself; each of its elements needs memory of its own")
        for other in (*inputs, *outs[:number]):
            if out.may_overlap(other):
                name = "another array of out" if other.label == "out" else other.label
                raise ValueError(
                    f"out overlaps {name}; it needs memory of its own "
                    f"(their shapes are {out.shape} and {other.shape})"
                )
