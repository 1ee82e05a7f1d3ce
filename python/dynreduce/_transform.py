"""What a transform adds to a request. torch.compile traces this, so it keeps to plain Python."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _native

_MAPPING = tuple(name for name, _, _, maps in _native.functions if maps)
_MASKABLE = tuple(name for name, _, takes_mask, _ in _native.functions if takes_mask)
# A function that maps no elements has its first statistic for a result.
_STATISTICS = {
    name: tuple(statistics if maps else statistics[1:])
    for name, statistics, _, maps in _native.functions
}


class Transform(NamedTuple):
    function: str
    statistics: bool
    # Each of these is 0 for the functions that do not take it.
    eps: float
    ignore_index: int
    # The names by which an expression knows the operations.
    results: tuple[str, ...]

    @property
    def maps_elements(self) -> bool:
        """Whether the result has the shape of x."""
        return self.function in _MAPPING

    @property
    def takes_mask(self) -> bool:
        return self.function in _MASKABLE

    @property
    def gives_scale(self) -> bool:
        """Whether the result is a pair, whose second array is the one statistic."""
        return self.function == "quantize"

    @property
    def written_statistics(self) -> tuple[str, ...]:
        if not self.statistics and not self.gives_scale:
            return ()
        return self.results or _STATISTICS[self.function]

    def nested(self, arrays: Sequence[Any]) -> Any:
        """The call's result, from the transform's own followed by the written statistics."""
        result = (arrays[0], arrays[1]) if self.gives_scale else arrays[0]
        if not self.statistics:
            return result
        return result, {name: arrays[1 + i] for i, name in enumerate(self.written_statistics)}
