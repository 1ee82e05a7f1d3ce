"""The engine's tables of types and operations, and what the array libraries call the types."""

from typing import Any

import numpy as np

from . import _native

LONG_NAMES = {name: long_name for name, long_name, _ in _native.types}
SHORT_NAMES = {long: short for short, long in LONG_NAMES.items()}
FLOATS = tuple(name for name, _, is_float in _native.types if is_float)
FROM_ML_DTYPES = tuple(name for name in FLOATS if name not in ("f16", "f32", "f64"))
# Our short names count bits and NumPy's count bytes, so these would stand for two of our types.
_IN_NUMPY = {"i8": "int64", "u8": "uint64"}


def operations_that_give(*kinds: str) -> tuple[str, ...]:
    return tuple(name for name, _, kind in _native.operations if kind in kinds)


def type_named(dtype: Any) -> str:
    """The engine's name for a type of any library, or for its long or short name."""
    name = dtype if isinstance(dtype, str) else _long_name(dtype)
    if name in _IN_NUMPY:
        raise ValueError(
            f"the type {name!r} is ambiguous; choose {_IN_NUMPY[name]!r} (NumPy's {name}, "
            f"of 8 bytes) or {LONG_NAMES[name]!r} (the driver's {name}, of 8 bits)"
        )
    if name in LONG_NAMES:
        return name
    if name in SHORT_NAMES:
        return SHORT_NAMES[name]
    raise TypeError(f"the type {dtype!r} is not supported; choose one of {', '.join(SHORT_NAMES)}")


def spelt_out(name: str | None) -> str | None:
    """The engine's name, in the form that `type_named` always takes back."""
    return None if name is None else LONG_NAMES.get(name, name)


def _long_name(dtype: Any) -> str:
    if str(dtype).startswith("torch."):
        return str(dtype)[len("torch.") :]
    try:
        return str(np.dtype(dtype))
    except (TypeError, ValueError):
        return ""


def numpy_type(name: str) -> np.dtype[Any]:
    if name not in FROM_ML_DTYPES:
        return np.dtype(LONG_NAMES[name])
    try:
        import ml_dtypes
    except ImportError as error:
        raise TypeError(f"a {name} array needs the package ml_dtypes; install it") from error
    scalar: type[np.generic] = getattr(ml_dtypes, LONG_NAMES[name])
    return np.dtype(scalar)
