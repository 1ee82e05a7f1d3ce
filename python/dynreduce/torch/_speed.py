"""The kinds of call at which PyTorch's own kernel was measured to be quicker."""

from ._array import Array, DeclinedError
from ._script import Script

# Below this, the way back to PyTorch costs more than its kernel can gain.
FEW_ELEMENTS = 1 << 14
# With fewer pixels, each channel's run is too short for our loops.
SMALL_IMAGE = 256


def decline_on_cpu(script: Script, x: Array, kind: str) -> None:
    """Reproducible mode serves all that it can, whatever that costs."""
    if script.place[0] == "cpu" and x.size > FEW_ELEMENTS and not script.reproducible:
        raise DeclinedError(f"PyTorch is quicker at {kind}")
