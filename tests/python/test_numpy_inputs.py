"""What NumPy's users hold: lists, subclasses, other packages' objects and unusual memory."""

import array
import json
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from libraries import counting
from numpy.testing import assert_array_equal

import dynreduce

X = counting(6, 40)


class Holder:
    """Like pandas' and xarray's objects, it has rules of its own, but says what its array is."""

    __array_ufunc__ = None

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


class Exporter(Holder):
    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)


def peak_bytes_of(call):
    call()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize(
    "x",
    [
        [[1, 2], [3, 4]],
        ([1.5, 2], (True, np.float32(4))),
        [np.float32(1), np.float32(2)],
        [],
        2.5,
        range(5),
        array.array("f", [1, 2]),
        Holder(X),
        Exporter(X.astype(">f4")),
    ],
)
def test_what_numpy_can_make_an_array_of(x):
    assert_array_equal(dynreduce.sum(x, -1), np.asarray(x).sum(-1), strict=True)


def test_integers_beyond_int64_are_not_rounded():
    assert int(dynreduce.max([1, 2**63 + 1])) == 2**63 + 1


def test_a_result_of_no_axes_is_a_scalar():
    (top, where), total = dynreduce.reduce(X, ("max", "sum"), (1, 0), indices=True)
    assert (type(top), type(where), type(total)) == (np.float32, np.int64, np.float32)
    assert json.dumps(round(dynreduce.mean([1.0, 2, 2]), 2)) == "1.67"
    assert type(dynreduce.sum(X.astype(ml_dtypes.bfloat16))) is ml_dtypes.bfloat16
    assert dynreduce.sum(X, keepdims=True).shape == (1, 1)
    out = np.empty((), np.float32)
    assert dynreduce.sum(X, out=out) is out


@pytest.mark.parametrize("op", ["sum", "max", "argmax", "any", "mean", "std"])
@pytest.mark.parametrize("axis", [0, -1, np.int64(0), (0,), 1])
def test_an_axis_of_a_scalar_is_taken_where_numpy_takes_it(op, axis):
    x = np.array(3, np.float32)
    try:
        expected = getattr(np, op)(x, axis, keepdims=True)
    except (TypeError, ValueError):
        with pytest.raises(ValueError, match="out of range"):
            dynreduce.reduce(x, op, axis, keepdims=True)
    else:
        assert_array_equal(dynreduce.reduce(x, op, axis, keepdims=True), expected, strict=True)


class Percent(np.ndarray):
    def __array_function__(self, function, types, arguments, keywords):
        return function(np.asarray(self) / 100, **keywords)


class WithUnit(np.ndarray):
    def __array_ufunc__(self, *arguments, **keywords):
        return NotImplemented


@pytest.mark.parametrize("kind", [Percent, WithUnit])
def test_a_subclass_with_rules_of_its_own_is_refused(kind):
    x, out = X.view(kind), np.zeros(6, np.float32).view(kind)
    for changes, advice in (
        ({"x": x}, r"np.asarray\(x\)"),
        ({"x": Holder(x)}, r"np.asarray\(x\)"),
        ({"x": [[x]]}, r"np.asarray\(x\[0\]\[0\]\)"),
        ({"out": out}, r"np.asarray\(out\)"),
        ({"out": out, "x": swapped(X)}, r"np.asarray\(out\)"),
    ):
        with pytest.raises(TypeError, match=f"{kind.__name__}.*would be ignored; pass {advice}"):
            dynreduce.sum(**{"x": X, "axis": 1} | changes)
    dynreduce.sum(np.asarray(x), 1, out=np.asarray(out))
    assert_array_equal(np.asarray(out), X.sum(1))


@pytest.mark.filterwarnings("ignore:the matrix subclass")
@pytest.mark.parametrize("kind", [np.matrix, np.recarray, np.memmap])
def test_other_subclasses_count_as_plain_arrays(kind):
    assert_array_equal(dynreduce.sum(X.view(kind), 1), X.sum(1), strict=True)
    for order in "<>":
        out = np.zeros((6, 1), f"{order}f4").view(kind)
        assert dynreduce.sum(X, 1, keepdims=True, out=out) is out
        assert_array_equal(out, X.sum(1, keepdims=True))


def swapped(x):
    return x.view(f"u{x.itemsize}").byteswap().view(x.dtype.newbyteorder())


def unaligned(x):
    return np.frombuffer(bytearray(b"." + x.tobytes()), x.dtype, offset=1).reshape(x.shape)


def packed(x):
    records = np.zeros(x.shape, [("value", x.dtype), ("tag", "u1")])
    records["value"] = x
    return records["value"]


@pytest.mark.parametrize("dtype", [np.float32, np.int64, ml_dtypes.bfloat16])
@pytest.mark.parametrize("stored", [swapped, unaligned, packed, lambda x: unaligned(swapped(x))])
def test_memory_that_kernels_cannot_use(stored, dtype):
    x = X.astype(dtype)
    assert_array_equal(dynreduce.max(stored(x)[::-1], 1), x.max(1)[::-1], strict=True)
    assert dynreduce.max(stored(x)[1, 1, ...]) == x[1, 1]
    values, where = stored(np.zeros(6, dtype)), np.zeros(12, np.int32)[::2]
    result = dynreduce.max(x, 1, indices=True, out=(values, where))
    assert result[0] is values
    assert values.tobytes() == stored(x.max(1)).tobytes()
    assert_array_equal(where, X.argmax(1))


def test_fields_of_one_record_may_be_input_and_out():
    records = np.zeros(6, [("x", "f4", 40), ("low", "f4"), ("tag", "u1"), ("high", ">f8")])
    records["x"], records["tag"] = X, 7
    dynreduce.reduce(records["x"], ("min", "max"), 1, out=(records["low"], records["high"]))
    for field, expected in (("x", X), ("low", X.min(1)), ("tag", 7), ("high", X.max(1))):
        assert_array_equal(records[field], expected)


def test_a_copy_hides_no_fault_of_out():
    x, out = swapped(X), swapped(np.zeros(6, np.float32))
    repeated = np.lib.stride_tricks.as_strided(out, strides=(0,))
    for message, bad in (
        ("overlaps x", (out, x[:, 0])),
        ("overlaps x", (out.view("f4"), x.view("f4")[:, 0])),
        ("overlaps another", (out, out[::-1])),
        ("overlaps itself", (out.copy(), repeated)),
        ("read-only", (out, np.broadcast_to(out.copy(), 6))),
        (r"shape \(5,\)", (out, out[:5].copy())),
    ):
        with pytest.raises(ValueError, match=message):
            dynreduce.reduce(x, ("min", "max"), 1, out=bad)
    assert_array_equal(x, X)
    assert not out.any()


def test_only_what_needs_a_copy_gets_one():
    x = counting(512, 1024)
    aligned = np.zeros(x.shape, np.dtype([("tag", "u1"), ("value", "f4")], align=True))["value"]
    for given in (Holder(x), aligned, np.broadcast_to(swapped(x[0]), x.shape)):
        assert peak_bytes_of(lambda given=given: dynreduce.sum(given, 1)) < x.nbytes / 20
    out = swapped(x[:, 0])
    assert peak_bytes_of(lambda: dynreduce.sum(x, 1, out=out)) < x.nbytes / 20
