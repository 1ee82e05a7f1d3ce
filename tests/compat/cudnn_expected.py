"""What a call of cudnnReduceTensor must give, computed with NumPy."""

import ml_dtypes
import numpy as np
from cudnn_calls import EXTREMES, TYPES, UNWRITTEN

FORMULAS = {
    "ADD": lambda rows: rows.sum(1),
    "MUL": lambda rows: rows.prod(1),
    "AVG": lambda rows: rows.mean(1),
    "NORM1": lambda rows: abs(rows).sum(1),
    "NORM2": lambda rows: np.sqrt((rows * rows).sum(1)),
    "MUL_NO_ZEROS": lambda rows: np.where(rows == 0, 1, rows).prod(1),
}


def rows_of(call):
    """One for each output, with its elements in the order of their indices."""
    a = call.a.astype(TYPES[call.a_type][1]).astype(np.float64)
    kept = [axis for axis, length in enumerate(call.c_lengths) if length > 1]
    return np.moveaxis(a, kept, range(len(kept))).reshape(np.prod(call.c_lengths), -1)


def extremes_of(call, rows):
    keys = {"MIN": -rows, "MAX": rows, "AMAX": abs(rows)}[call.op]
    if call.propagates_nan:
        indices = keys.argmax(1)
    else:
        indices = (keys == np.fmax.reduce(keys, 1, keepdims=True)).argmax(1)
    values = rows[np.arange(len(rows)), indices]
    return abs(values) if call.op == "AMAX" else values, indices


def converted(values, element):
    if np.issubdtype(element, np.integer):
        values = np.nan_to_num(np.rint(values)).clip(np.iinfo(element).min, np.iinfo(element).max)
    return values.astype(element).astype(np.float64)


def expected_of(call):
    """The values in row-major order, and their indices or None."""
    rows = rows_of(call)
    with np.errstate(all="ignore"):
        if call.op in EXTREMES:
            values, indices = extremes_of(call, rows)
        else:
            values, indices = FORMULAS[call.op](rows), None
        scaled = call.alpha * values + (call.beta * call.earlier_c if call.beta else 0)
        return converted(scaled, TYPES[call.c_type][1]), indices if call.indices else None


def values_agree(call, first, second):
    """Floats may differ by two roundings of the output's type, or of a float accumulator."""
    element = TYPES[call.c_type][1]
    share = 0 if np.issubdtype(element, np.integer) else 2 * float(ml_dtypes.finfo(element).eps)
    if share and call.a_type != "f64":
        share = max(share, 2 * float(np.finfo(np.float32).eps))
    return np.allclose(first.ravel(), second.ravel(), rtol=share, atol=0, equal_nan=True)


def assert_right(call, reply):
    values, indices = expected_of(call)
    assert (reply.query_status, reply.status) == (0, 0), call
    assert values_agree(call, reply.c, values), (call, reply.c, values)
    written = [] if indices is None else list(indices)
    untouched = [UNWRITTEN] * (reply.index_buffer.size - len(written))
    assert list(reply.index_buffer) == written + untouched, call
    assert reply.indices_bytes == 4 * values.size * call.indices, call
