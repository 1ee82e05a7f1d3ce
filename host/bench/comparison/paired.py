"""The cases with operands: their arrays, and what a user of NumPy or PyTorch would write."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .cases import Array, Case, Operand, long_type_name, random_block
from .formulas import Call, UnsupportedError, as_one_axis

Arrays = dict[str, Any]

_DISTRIBUTIONS = {"where": "most_ones", "weights": "positive"}
_EXPRESSIONS: dict[str, Callable[[Arrays], Any]] = {
    "": lambda a: a["x"],
    "x*x": lambda a: a["x"] * a["x"],
    "x*y": lambda a: a["x"] * a["y"],
    "y*y": lambda a: a["y"] * a["y"],
    "x-y": lambda a: a["x"] - a["y"],
    "(x-y)*(x-y)": lambda a: (a["x"] - a["y"]) ** 2,
    "x*(y-z)": lambda a: a["x"] * (a["y"] - a["z"]),
}


def random_operand(operand: Operand, number: int, make: Callable[[Array, Operand], Any]) -> Any:
    """`make` repeats a block of random elements until it has the operand's shape."""
    block = random_block(operand.dtype, _DISTRIBUTIONS.get(operand.name, "normal"))
    return make(np.roll(block, 1021 * number), operand)


def arrays_of(case: Case, make: Callable[[Array, Operand], Any]) -> Arrays:
    if not case.packed:
        raise UnsupportedError("no views beside operands")
    every = (Operand("x", case.dtype, case.lengths), *case.operands)
    return {each.name: random_operand(each, number, make) for number, each in enumerate(every)}


def in_numpy(block: Array, operand: Operand) -> Any:
    if block.dtype.name != long_type_name(operand.dtype):
        raise UnsupportedError(f"no type {operand.dtype}")
    return np.resize(block, operand.lengths)


def in_torch(torch: Any, device: str) -> Callable[[Array, Operand], Any]:
    def make(block: Array, operand: Operand) -> Any:
        size = math.prod(operand.lengths)
        elements = torch.from_numpy(block.view(np.uint8)).to(device)
        elements = elements.view(getattr(torch, long_type_name(operand.dtype)))
        return elements.repeat(-(-size // block.size))[:size].view(operand.lengths)

    return make


def _dot(xp: Any, x: Any, y: Any, axes: tuple[int, ...]) -> Any:
    """Both libraries have quicker ways than a product and a sum, for some shapes."""
    if x.shape == y.shape and x.dtype == y.dtype and len(axes) == x.ndim:
        return xp.dot(x.reshape(-1), y.reshape(-1))
    if xp is np:
        every = list(range(x.ndim))
        y = np.broadcast_to(y, x.shape)
        return np.einsum(x, every, y, every, [axis for axis in every if axis not in axes])
    return (x * y).sum(axes)


def _contraction(xp: Any, x: Any, y: Any, axes: tuple[int, ...]) -> Any:
    """Tells einsum which axes `y` lacks, so that it may sum over them first, or call BLAS."""
    every = list(range(x.ndim))
    own = [axis for axis in every[x.ndim - y.ndim :] if y.shape[axis - x.ndim] > 1]
    y = y.reshape([x.shape[axis] for axis in own])
    kept = [axis for axis in every if axis not in axes]
    return xp.einsum(x, every, y, own, kept, **({"optimize": True} if xp is np else {}))


def cpu_calls(xp: Any, case: Case) -> list[Call]:
    """Where a user has two ways, which is quicker depends on the shape."""
    contracts = any(
        each.name in ("weights", "factor")
        and each.dtype == case.dtype
        and math.prod(each.lengths) < math.prod(case.lengths)
        for each in case.operands
    )
    return [paired_call(xp, case), *([paired_call(xp, case, _contraction)] if contracts else [])]


def paired_call(xp: Any, case: Case, dot: Callable[..., Any] = _dot) -> Call:
    """It takes the dictionary of arrays. `xp` is NumPy or PyTorch."""
    axes = case.axes
    count = case.count

    def total_of(weights: Any) -> Any:
        """Over the reduced axes, without reading the repeats of broadcasting."""
        weights = weights.reshape((1,) * (len(case.lengths) - weights.ndim) + tuple(weights.shape))
        return weights.sum(axes) * (count // math.prod(weights.shape[axis] for axis in axes))

    def compute(op: str, expression: str, arrays: Arrays) -> Any:
        if op == "sum" and expression in ("x*x", "x*y", "y*y"):
            return _dot(xp, arrays[expression[0]], arrays[expression[2]], axes)
        x = _EXPRESSIONS[expression](arrays)
        weights, mask = arrays.get("weights", arrays.get("factor")), arrays.get("where")
        if mask is not None and weights is not None:
            raise UnsupportedError("no formula for a mask beside weights")
        if mask is not None:
            x = xp.where(mask, x, -math.inf if op in ("max", "argmax") else 0)
        divisor = weights if mask is None else mask
        formulas: dict[str, Callable[[], Any]] = {
            "sum": lambda: x.sum(axes) if weights is None else dot(xp, x, weights, axes),
            "mean": lambda: formulas["sum"]() / (count if divisor is None else total_of(divisor)),
            "max": lambda: xp.amax(x, axes),
            "absmax": lambda: xp.amax(abs(x), axes),
            "argmax": lambda: xp.argmax(*as_one_axis(xp, x, axes)),
            "norm2": lambda: xp.linalg.vector_norm(x, **{"axis" if xp is np else "dim": axes}),
        }
        if op not in formulas:
            raise UnsupportedError(f"no formula for {op} with operands")
        return formulas[op]()

    operations = [text.partition("(") for text in case.ops]
    return lambda arrays: [compute(op, rest[:-1], arrays) for op, _, rest in operations]
