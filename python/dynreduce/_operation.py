"""User-defined operations. torch.compile traces this code, so it keeps to plain Python."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from ._types import spelt_out, type_named


@dataclasses.dataclass(frozen=True)
class Code:
    """An operation without its parameters' values: all that a plan depends on."""

    op: str
    expression: str = ""
    definition: str = ""
    parameters: tuple[str, ...] = ()
    value_type: str | None = None
    state_bytes: int = 0


class Operation:
    """An operation given as C++ text, which is compiled and run, and so must be trusted.

        above = dynreduce.Operation("sum", expression="x > t", parameters={"t": 0.5})
        dynreduce.reduce(x, above, axis=1)

    Args:
        op: The built-in operation that follows an expression.
        expression: Applied to each element `x` before `op`.
        definition: In place of both: text that defines `struct Reduction`.
        parameters: Numbers that the text may name. New values need no new plan and no compile.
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
        self._code = Code(op, expression, definition, tuple(given), dtype, state_bytes)


def _parameter(name: Any, value: Any) -> float:
    if not isinstance(name, str) or not name.isidentifier():
        raise ValueError(f"{name!r} cannot name a parameter; it must be an identifier")
    if not isinstance(value, (int, float)) and (
        hasattr(value, "__len__") or not hasattr(value, "__float__")
    ):
        raise TypeError(f"the parameter {name} is {value!r}; it must be a number")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"the parameter {name} is too large; it must fit a float") from None


def code_of(operation: Any) -> Code | None:
    """None for anything but a user-defined operation."""
    if isinstance(operation, Operation):
        return operation._code
    return operation if isinstance(operation, Code) else None


def parameter_values(op: Any) -> list[float]:
    """Those of all the operations of a call, in their order."""
    operations = op if isinstance(op, (tuple, list)) else (op,)
    return [value for each in operations if isinstance(each, Operation) for value in each._values]


def packed(codes: Sequence[Code | None]) -> list[str]:
    """For PyTorch's operator, which takes only plain lists. Empty if all are built in."""
    if all(code is None for code in codes):
        return []
    fields = []
    for given in codes:
        code = given or Code("")
        names, dtype = " ".join(code.parameters), code.value_type or ""
        fields += [code.expression, code.definition, names, dtype, str(code.state_bytes)]
    return fields


def unpacked(ops: Sequence[str], fields: Sequence[str], values: Sequence[float]) -> tuple[Any, ...]:
    """The inverse of `packed` and `parameter_values`."""
    if not fields:
        return tuple(ops)
    remaining = iter(values)
    operations = []
    for number, op in enumerate(ops):
        expression, definition, names, dtype, state_bytes = fields[5 * number : 5 * number + 5]
        operations.append(
            Operation(
                op,
                expression=expression,
                definition=definition,
                parameters={name: next(remaining) for name in names.split()},
                value_type=spelt_out(dtype or None),
                state_bytes=int(state_bytes),
            )
        )
    return tuple(operations)
