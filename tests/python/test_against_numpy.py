"""Random shapes, axes, views and options, against NumPy in f64 or in 64-bit integers.

Each pair of an operation and a type costs a compile for each kind of layout. So by default every
operation and every type is tried, but not every pair, and on the CPU most pairs keep to one layout.
"""

import itertools
import math
import warnings

import ml_dtypes
import numpy as np
import pytest
from covering import FULL_RUN
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from libraries import CuPy, NumPy, Torch

import dynreduce

PAIRS = [
    ("sum", "float32"),
    ("sum", "uint8"),
    ("prod", "int64"),
    ("min", "int16"),
    ("max", "float32"),
    ("absmax", "int8"),
    ("mean", "bfloat16"),
    ("norm1", "int32"),
    ("norm2", "float16"),
    ("prod_nonzero", "uint64"),
    ("argmin", "uint16"),
    ("argmax", "float8_e5m2"),
    ("sumsq", "float8_e4m3fn"),
    ("logsum", "uint32"),
    ("logsumexp", "float64"),
    ("var", "float32"),
    ("std", "float64"),
    ("all", "bool"),
    ("any", "float16"),
    ("count_nonzero", "bfloat16"),
    ("count", "float8_e5m2fnuz"),
    ("rms", "float8_e4m3fnuz"),
]
if FULL_RUN:
    PAIRS = list(itertools.product(*(sorted(set(each)) for each in zip(*PAIRS, strict=True))))
IN_ANY_LAYOUT = [("sum", "float32"), ("max", "float32"), ("var", "float32")]
# A shape and the axis to reduce. Each takes another of the CPU's kernels.
LAYOUTS = [((5, 257), 1), ((70, 33), 0), ((70, 3), 1), ((70, 12), 1), ((3, 70), 0)]
EXTREMES = ("min", "max", "absmax")
POSITIONS = ("argmin", "argmax")
WRAPPING = ("sum", "prod", "prod_nonzero", "norm1", "sumsq")


def is_float(dtype):
    return "float" in dtype.name


def result_type(op, dtype):
    if op in ("all", "any"):
        return np.dtype(bool)
    if op in (*POSITIONS, "count_nonzero", "count"):
        return np.dtype(np.int64)
    if is_float(dtype):
        return np.dtype(np.float32) if dtype.itemsize == 1 else dtype
    if op in WRAPPING:
        return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)
    if op == "absmax" and dtype.kind == "i":
        return np.dtype(f"u{dtype.itemsize}")
    return dtype if op in EXTREMES else np.dtype(np.float64)


def expected_position(op, rows, last):
    rows = np.abs(rows) if op == "absmax" else rows
    find = np.argmin if op.endswith("min") else np.argmax
    return rows.shape[-1] - 1 - find(rows[..., ::-1], -1) if last else find(rows, -1)


def expected_value(op, rows, correction):
    n = rows.shape[-1]
    real = rows.astype(np.float64)
    formulas = {
        "sum": lambda: rows.sum(-1),
        "prod": lambda: rows.prod(-1),
        "min": lambda: rows.min(-1),
        "max": lambda: rows.max(-1),
        "absmax": lambda: np.abs(rows).max(-1),
        "mean": lambda: real.sum(-1) / np.float64(n),
        "norm1": lambda: np.abs(rows).sum(-1),
        "norm2": lambda: np.sqrt((real * real).sum(-1)),
        "prod_nonzero": lambda: np.where(rows == 0, rows.dtype.type(1), rows).prod(-1),
        "sumsq": lambda: (rows * rows).sum(-1),
        "logsum": lambda: np.log(real.sum(-1)),
        "logsumexp": lambda: np.logaddexp.reduce(real, -1),
        "var": lambda: real.var(-1, ddof=correction) + (0 if n > correction else np.nan),
        "std": lambda: real.std(-1, ddof=correction) + (0 if n > correction else np.nan),
        "all": lambda: rows.all(-1),
        "any": lambda: rows.any(-1),
        "count_nonzero": lambda: np.count_nonzero(rows, axis=-1),
        "count": lambda: np.full(rows.shape[:-1], n),
        "rms": lambda: np.sqrt((real * real).sum(-1) / np.float64(n)),
    }
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return np.asarray(formulas[op]())


def draw_values(draw, op, dtype, shape):
    """Floats are halves that every type holds, so sums are exact and extremes often tie."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    if not is_float(dtype):
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if dtype.itemsize == 8 and op not in WRAPPING:
            low, high = low >> 40, high >> 40
        if draw(st.booleans()):
            low, high = max(low, -3), min(high, 3)
        return np.asarray(random.integers(low, high, shape, dtype, endpoint=True))
    if op.startswith("prod"):
        values = random.choice([-1, 1, 2, 0.5, 0], shape, p=[0.49, 0.49, 0.005, 0.005, 0.01])
    else:
        values = random.integers(-8, 9, shape) / 2
    if draw(st.integers(0, 3)) == 3:
        values = np.where(random.random(shape) < 0.02, np.nan, values)
    return np.asarray(values).astype(dtype)


def draw_views(draw, library, base):
    """The same view of `base` in NumPy and in the library."""
    steps = (1, 1, 2) if isinstance(library, Torch) else (1, 1, 2, -1, -3)
    index = (*(slice(None, None, draw(st.sampled_from(steps))) for _ in base.shape), ...)
    if base.ndim and base.shape[-1] > 1 and draw(st.booleans()):
        index = (*index[:-2], slice(1, None), ...)
    order = draw(st.permutations(range(base.ndim)))
    view = base[index].transpose(order)
    repeated = (3, *view.shape) if draw(st.integers(0, 4)) == 4 else view.shape
    view = np.broadcast_to(view, repeated)
    if isinstance(library, NumPy):
        return view, view
    if isinstance(library, Torch):
        return view, library.put(base)[index].permute(order).expand(repeated)
    if isinstance(library, CuPy):
        return view, library.cupy.broadcast_to(library.put(base)[index].transpose(order), repeated)
    return view, library.put(view)


def draw_axis(draw, rank):
    axes = draw(st.permutations(range(rank)))[: draw(st.integers(0, rank))]
    signed = tuple(axis - rank * draw(st.integers(0, 1)) for axis in axes)
    form = draw(st.sampled_from(["tuple", "tuple", "int", "all"]))
    if form == "all":
        return None, list(range(rank))
    return (signed[0], axes[:1]) if form == "int" and axes else (signed, axes)


def assert_close(op, actual, expected, rows):
    if not is_float(actual.dtype):
        np.testing.assert_array_equal(actual, expected.astype(actual.dtype))
        return
    rounding = float(ml_dtypes.finfo(actual.dtype).eps)
    accumulating = 1e-13 if actual.dtype == np.float64 else 1e-5
    relative, absolute = rounding + accumulating, 0
    if op in ("logsum", "logsumexp"):
        absolute = accumulating
    if op in ("sum", "mean") and not is_float(rows.dtype):
        absolute = accumulating * np.abs(rows.astype(np.float64)).max(initial=0)
    with np.errstate(over="ignore"):
        expected = expected.astype(actual.dtype).astype(np.float64)
    np.testing.assert_allclose(actual.astype(np.float64), expected, relative, absolute)


def draw_input(draw, library, op, dtype):
    """A view in NumPy and in the library, the argument `axis`, and the axes that it names."""
    on_cpu = isinstance(library, NumPy) or (isinstance(library, Torch) and library.device == "cpu")
    if on_cpu and not FULL_RUN and (op, dtype.name) not in IN_ANY_LAYOUT:
        shape, axis = LAYOUTS[PAIRS.index((op, dtype.name)) % len(LAYOUTS)]
        values = draw_values(draw, op, dtype, shape)
        return values, library.put(values), axis, [axis]
    shortest = 1 if op in EXTREMES + POSITIONS or draw(st.integers(0, 7)) < 7 else 0
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=3, min_side=shortest, max_side=6))
    if draw(st.booleans()):
        shape = (*shape, draw(st.sampled_from([33, 70, 257])))
    view, x = draw_views(draw, library, draw_values(draw, op, dtype, shape))
    return view, x, *draw_axis(draw, view.ndim)


@pytest.mark.parametrize(("op", "type_name"), PAIRS)
@given(data=st.data())
def test_agrees_with_numpy(library, op, type_name, data):
    draw, dtype = data.draw, np.dtype(type_name)
    view, x, axis, axes = draw_input(draw, library, op, dtype)
    keepdims, last, correction = (draw(st.booleans()) for _ in range(3))

    result = dynreduce.reduce(
        x,
        op,
        axis,
        keepdims=keepdims,
        ties="last" if last else "first",
        correction=int(correction),
        indices=op in EXTREMES,
    )

    kept = [a for a in range(view.ndim) if a not in axes]
    kept_shape = tuple(view.shape[a] for a in kept)
    wide = np.float64 if is_float(dtype) else np.uint64 if dtype.kind == "u" else np.int64
    count = math.prod(view.shape[a] for a in axes)
    rows = view.astype(wide).transpose(kept + axes).reshape((*kept_shape, count))
    shape = tuple(1 if a in axes else n for a, n in enumerate(view.shape))

    def fetched(array, its_type):
        assert library.place_of(array) == library.place_of(x)
        array = library.get(array)
        assert (array.shape, array.dtype) == (shape if keepdims else kept_shape, its_type)
        return array.reshape(kept_shape)

    values, positions = result if op in EXTREMES else (result, result)
    if op in EXTREMES + POSITIONS:
        expected = expected_position(op, rows, last)
        np.testing.assert_array_equal(fetched(positions, np.int64), expected)
    if op not in POSITIONS:
        expected = expected_value(op, rows, int(correction))
        assert_close(op, fetched(values, result_type(op, dtype)), expected, rows)
