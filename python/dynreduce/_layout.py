"""All that a plan knows of an array."""

from collections.abc import Sequence
from typing import NamedTuple

# A back end and a device's number.
Place = tuple[str, int]


class Layout(NamedTuple):
    """native/view.cpp makes these too."""

    backend: str
    device: int
    type: str
    lengths: tuple[int, ...]
    # In elements. None at all means packed in row-major order.
    strides: tuple[int, ...] = ()

    @property
    def place(self) -> Place:
        return (self.backend, self.device)

    @property
    def place_name(self) -> str:
        return f"{self.backend}:{self.device}"


def packed_strides(lengths: Sequence[int]) -> tuple[int, ...]:
    strides = [1] * len(lengths)
    for axis in reversed(range(1, len(lengths))):
        strides[axis - 1] = strides[axis] * max(lengths[axis], 1)
    return tuple(strides)
