"""The check that `out` has memory of its own, for the calls that fill it by a copy.

The engine checks the others, but here it sees only the temporary arrays.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from . import _native


class Region(NamedTuple):
    # What the addresses count in: a device, or the storage of a tensor that is only being traced.
    space: Hashable
    memory: _native.Memory

    def may_overlap(self, other: "Region") -> bool:
        return self.space == other.space and self.memory.may_overlap(other.memory)


def refuse_overlap(outs: Sequence[Region], inputs: Sequence[Region]) -> None:
    for number, out in enumerate(outs):
        if out.memory.may_overlap_itself():
            raise ValueError("out overlaps itself; each of its elements needs memory of its own")
        for name, others in (("x", inputs), ("another array of out", outs[:number])):
            if any(map(out.may_overlap, others)):
                raise ValueError(f"out overlaps {name}; it needs memory of its own")
