"""Lengths in a compiled graph, which may be symbols. torch.compile traces this code."""

import sys
from typing import Any


def surely(condition: Any) -> bool:
    """False also if it depends on a length that shows only as the graph runs, as that of unique().

    So the way that is taken for False must be right in either case.
    """
    if isinstance(condition, bool):
        return condition
    shapes = sys.modules["torch.fx.experimental.symbolic_shapes"]
    # Before 2.8, PyTorch lacks the function, and refuses such lengths.
    return bool(getattr(shapes, "guard_or_false", bool)(condition))
