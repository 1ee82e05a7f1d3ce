"""The arrays of a call beside x. torch.compile traces this code, so it keeps to plain Python."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ._symbols import surely


class Operand(NamedTuple):
    # One of "where", "unless", "weights", "factor", "offsets", "take", "input" and "argument". The
    # last is an input that a transform knows by name, such as the weight of rms_norm.
    role: str
    # Only an input or an argument has one.
    name: str
    # The caller's array. In a request, and so in every cache's key, its Layout takes its place.
    array: Any

    @property
    def label(self) -> str:
        """What the caller knows it as."""
        if self.role == "input":
            return f"inputs[{self.name!r}]"
        return {"factor": "y", "unless": "the mask"}.get(self.role, self.name or self.role)

    @property
    def role_in_engine(self) -> str:
        return "input" if self.role == "argument" else self.role

    @property
    def is_target(self) -> bool:
        """That of cross_entropy, which has no axis for the classes, and so does not broadcast."""
        return self.role == "argument" and self.name == "target"

    @property
    def is_positions(self) -> bool:
        """Those of segments, which lie along the reduced axis, and so do not broadcast."""
        return self.role in ("offsets", "take")

    def holding(self, array: Any) -> "Operand":
        return Operand(self.role, self.name, array)


Operands = tuple[Operand, ...]
# Operands that may be plain tuples, which a repeated call can make in far less time.
PlainOperands = tuple[tuple[str, str, Any], ...]


def named(operands: PlainOperands) -> Operands:
    return tuple([Operand(role, name, array) for role, name, array in operands])


def operands_of(where: Any, weights: Any, inputs: Any, *factors: Any) -> Operands:
    """A dot product has its y as the one factor."""
    operands = []
    if inputs is not None:
        if not isinstance(inputs, Mapping):
            raise TypeError(f"inputs is a {type(inputs).__name__}; it must map names to arrays")
        for name in inputs:
            if not isinstance(name, str) or not name.isidentifier():
                raise ValueError(f"{name!r} cannot name an input; it must be an identifier")
        # In one order, so that equal calls share their kernels.
        operands = [Operand("input", name, inputs[name]) for name in sorted(inputs)]
    if weights is not None:
        operands.append(Operand("weights", "", weights))
    operands += [Operand("factor", "", y) for y in factors]
    # True is NumPy's way to ask for no mask.
    if where is not None and where is not True:
        operands.append(Operand("where", "", where))
    return tuple(operands)


def segments_of(offsets: Any, take: Any) -> Operands:
    """They come after all other operands."""
    first = () if offsets is None else (Operand("offsets", "", offsets),)
    return first if take is None else (*first, Operand("take", "", take))


def array_for(role: str, operands: Operands) -> Any:
    """None if the call has no such operand."""
    arrays = [operand.array for operand in operands if operand.role == role]
    return arrays[0] if arrays else None


def labelled(x: Any, operands: Operands) -> list[tuple[str, Any]]:
    return [("x", x), *[(operand.label, operand.array) for operand in operands]]


def gathered_shape(
    shape: Sequence[int], others: Sequence[int], axes: Sequence[int] | None, taken: int
) -> tuple[int, ...]:
    """That of x after `take`. `others` has the operands' ranks, which `axes` counts in too."""
    rank = max([len(shape), *others])
    padded = [*[1] * (rank - len(shape)), *shape]
    axis = axes[0] if axes else 0
    # The engine explains an axis that is out of range.
    return tuple([taken if axis in (a, a - rank) else n for a, n in enumerate(padded)])


def common_shape(x: Any, operands: Operands, axes: Sequence[int] | None = None) -> tuple[int, ...]:
    """The engine's rule for broadcasting, which cannot take the symbolic lengths of a graph."""
    common, take = list(x.shape), array_for("take", operands)
    if take is not None:
        ranks = [each.array.ndim for each in operands if not each.is_positions]
        common = list(gathered_shape(common, ranks, axes, take.numel()))
    for operand in operands:
        own = () if operand.is_target or operand.is_positions else operand.array.shape
        common = [1] * (len(own) - len(common)) + common
        for back in range(1, len(own) + 1):
            if surely(common[-back] == 1):
                common[-back] = own[-back]
            elif not surely(own[-back] == 1) and own[-back] != common[-back]:
                shapes = [
                    f"{label} has shape {tuple(each.shape)}"
                    for label, each in labelled(x, operands)
                ]
                raise ValueError(
                    f"the arrays do not broadcast: {', '.join(shapes)}; counted from the last "
                    "axis, their lengths must be equal or 1"
                )
    return tuple(common)


def refuse_other_device(
    x: tuple[Sequence[int], Any], label: str, other: tuple[Sequence[int], Any]
) -> None:
    """Each array is given as its shape and its device."""
    (shape, device), (other_shape, other_device) = x, other
    if device != other_device:
        raise ValueError(
            f"x, of shape {tuple(shape)}, is on {device}, and {label}, of shape "
            f"{tuple(other_shape)}, is on {other_device}; all arrays must be on one device"
        )
