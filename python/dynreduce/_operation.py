"""User-defined operations. torch.compile traces this code, so it keeps to plain Python."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._types import FLOATS, spelt_out, type_named


@dataclasses.dataclass(frozen=True)
class Code:
    """An operation without its parameters' values: all that a plan depends on."""

    op: str
    expression: str = ""
    definition: str = ""
    parameters: tuple[str, ...] = ()
    value_type: str | None = None
    state_bytes: int = 0
    # The parameters that were given as integers, if value_type lets the text see any.
    integers: tuple[str, ...] = ()


class Operation:
    """An operation given as C++ text, which is compiled and run, and so must be trusted.

        above = dynreduce.Operation("sum", expression="x > t", parameters={"t": 0.5})
        dynreduce.reduce(x, above, axis=1)

    Args:
        op: The built-in operation that follows an expression.
        expression: Applied to each element `x` before `op`.
        definition: In place of both: text that defines `struct Reduction`.
        parameters: Numbers that the text may name. New values need no new plan and no compile.
            Where the text sees x as an integer, an int stays one.
        value_type: What the expression's value, or the definition's result, is converted to.
        state_bytes: At least the size of the definition's State; 0 stands for the size of `x`.
    """

    # So no cache takes it for a key, which must leave the values out.
    __hash__ = None  # type: ignore[assignment]

    def __init__(
        self,
        op: str = "sum",
        *,
        expression: str = "",
        definition: str = "",
        parameters: Mapping[str, float] | None = None,
        value_type: Any = None,
        state_bytes: int = 0,
    ) -> None:
        for name, text in (("op", op), ("expression", expression), ("definition", definition)):
            if not isinstance(text, str):
                raise TypeError(f"{name} is {text!r}; it must be a string")
        if type(state_bytes) is not int:
            raise TypeError(f"state_bytes is {state_bytes!r}; it must be an integer")
        if not 0 <= state_bytes <= 64:
            raise ValueError(f"state_bytes is {state_bytes}; it must be from 0 to 64")
        if parameters is not None and not isinstance(parameters, Mapping):
            raise TypeError(f"parameters is {parameters!r}; it must map names to numbers")
        given = parameters or {}
        self._values = tuple([_parameter(name, value) for name, value in given.items()])
        dtype = None if value_type is None else type_named(value_type)
        whole = dtype is not None and dtype not in FLOATS
        integers = [
            name for i, name in enumerate(given) if whole and isinstance(self._values[i], int)
        ]
        self._code = Code(
            op, expression, definition, tuple(given), dtype, state_bytes, tuple(integers)
        )


def _parameter(name: Any, value: Any) -> float:
    if not isinstance(name, str) or not name.isidentifier():
        raise ValueError(f"{name!r} cannot name a parameter; it must be an identifier")
    if not isinstance(value, (int, float)) and (
        hasattr(value, "__len__") or not hasattr(value, "__float__")
    ):
        raise TypeError(f"the parameter {name} is {value!r}; it must be a number")
    try:
        real = float(value)
    except OverflowError:
        raise ValueError(f"the parameter {name} is too large; it must fit a float") from None
    return int(value) if isinstance(value, (int, np.integer)) else real


def code_of(operation: Any) -> Code | None:
    """None for anything but a user-defined operation."""
    if isinstance(operation, Operation):
        return operation._code
    return operation if isinstance(operation, Code) else None


def parameter_values(op: Any) -> list[float]:
    """Those of all the operations of a call, in their order."""
    operations = op if isinstance(op, (tuple, list)) else (op,)
    return [value for each in operations if isinstance(each, Operation) for value in each._values]


def whole_parameters(code: Code, types: Sequence[str]) -> tuple[str, ...]:
    """Those that the text sees as integers, as it does x. `types` are those of x and the inputs."""
    return code.integers if set(FLOATS).isdisjoint(types) else ()


def split_values(
    codes: Sequence[Code | None], types: Sequence[str], values: Sequence[float]
) -> tuple[list[float], list[int]]:
    """The parameters' values as the engine takes them: doubles, and 64 bits for each whole one."""
    reals: list[float] = []
    wholes: list[int] = []
    for code in filter(None, codes):
        for name in code.parameters:
            value = values[len(reals) + len(wholes)]
            if name in whole_parameters(code, types):
                wholes.append(_whole_bits(name, int(value), types[0]))
                continue
            if (
                isinstance(value, int)
                and abs(value) >= 2**53
                and not {"i64", "u64"}.isdisjoint(types)
            ):
                keyword = "dtype" if code.op == "transform" else "value_type"
                raise ValueError(
                    f"the parameter {name} is {value}, which would be rounded to a float, like x; "
                    f"name an integer or bool {keyword} to keep both exact, or pass a float"
                )
            reals.append(float(value))
    return reals, wholes


def _whole_bits(name: str, value: int, input_type: str) -> int:
    lowest = 0 if input_type == "u64" else -(2**63)
    if not lowest <= value < lowest + 2**64:
        raise ValueError(
            f"the parameter {name} is {value}; like x it is an integer from {lowest} to "
            f"{lowest + 2**64 - 1}, so pass a float for any other number"
        )
    return value - 2**64 if value >= 2**63 else value


def packed(
    codes: Sequence[Code | None], values: Sequence[float]
) -> tuple[list[str], list[float] | None, list[int] | None]:
    """For PyTorch's operator: the texts, and the values of the real and the integer parameters.

    torch.export saves no list of numbers that is empty, or that mixes floats with integers.
    """
    if all(code is None for code in codes):
        return [], None, None
    fields: list[str] = []
    reals: list[float] = []
    integers: list[int] = []
    for given in codes:
        code, names = given or Code(""), []
        for name in code.parameters:
            value = values[len(reals) + len(integers)]
            if isinstance(value, int):
                integers.append(value)
            else:
                reals.append(value)
            names.append(f"{name}:int" if isinstance(value, int) else f"{name}:real")
        dtype = code.value_type or ""
        fields += [code.expression, code.definition, " ".join(names), dtype, str(code.state_bytes)]
    return fields, reals or None, integers or None


def unpacked(
    ops: Sequence[str],
    fields: Sequence[str],
    reals: Sequence[float] | None,
    integers: Sequence[int] | None,
) -> tuple[Any, ...]:
    """The inverse of `packed`."""
    if not fields:
        return tuple(ops)
    remaining = {"real": iter(reals or ()), "int": iter(integers or ())}
    operations = []
    for number, op in enumerate(ops):
        expression, definition, names, dtype, state_bytes = fields[5 * number : 5 * number + 5]
        kinds = [each.split(":") for each in names.split()]
        operations.append(
            Operation(
                op,
                expression=expression,
                definition=definition,
                parameters={name: next(remaining[kind]) for name, kind in kinds},
                value_type=spelt_out(dtype or None),
                state_bytes=int(state_bytes),
            )
        )
    return tuple(operations)
