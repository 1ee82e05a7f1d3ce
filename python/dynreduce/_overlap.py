"""The check that `out` has memory of its own, for the calls that fill it by a copy.

The engine checks the others, but here it sees only the temporary arrays.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from . import _native

# The label of each array that a transform writes, and of the one that it may be.
_IN_PLACE = {"out": "x", "the mask of out": "the mask of x"}


class Region(NamedTuple):
    # What the addresses count in: a device, or the storage of a tensor that is only being traced.
    space: Hashable
    memory: _native.Memory
    label: str
    shape: tuple[int, ...]
    # The address, an element's size, and the strides of the axes that are longer than 1.
    placement: tuple[int, ...]

    @classmethod
    def of(
        cls,
        space: Hashable,
        label: str,
        address: int,
        element_bytes: int,
        shape: Sequence[int],
        strides: Sequence[int],
    ) -> "Region":
        """The strides are in bytes."""
        steps = [stride for length, stride in zip(shape, strides, strict=True) if length > 1]
        memory = _native.Memory(address, element_bytes, shape, strides)
        return cls(space, memory, label, tuple(shape), (address, element_bytes, *steps))

    def coincides_with(self, other: "Region") -> bool:
        return (self.space, self.shape, self.placement) == (
            other.space,
            other.shape,
            other.placement,
        )

    def may_overlap(self, other: "Region") -> bool:
        return self.space == other.space and self.memory.may_overlap(other.memory)


def labelled_outs(outs: Sequence[Any]) -> list[tuple[str, Any]]:
    return [("out", out) for out in outs]


def refuse_overlap(
    outs: Sequence[Region], inputs: Sequence[Region], in_place: bool = False
) -> None:
    """`in_place` lets `out` be x itself."""
    for number, out in enumerate(outs):
        if out.memory.may_overlap_itself():
            raise ValueError("out overlaps itself; each of its elements needs memory of its own")
        for other in (*inputs, *outs[:number]):
            may_be = in_place and other.label == _IN_PLACE[out.label]
            if out.may_overlap(other) and not (may_be and out.coincides_with(other)):
                name = "another array of out" if other.label == "out" else other.label
                raise ValueError(
                    f"out overlaps {name}; it needs memory of its own"
                    f"{', or to be x itself' if may_be else ''} "
                    f"(their shapes are {out.shape} and {other.shape})"
                )
