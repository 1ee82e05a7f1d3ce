"""where, weights, inputs, dot and masked arrays, in every library."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from libraries import counting
from numpy.testing import assert_allclose, assert_array_equal

import dynreduce

X = counting(6, 40)
KEEP = np.arange(40) % 3 > 0
WEIGHTS = np.arange(1, 41, dtype=np.float32)
SQUARED_ERROR = dynreduce.Operation("mean", expression="(x - y) * (x - y)")


def test_every_kind_of_operand(library):
    x, keep, weights = map(library.put, (X, KEEP, WEIGHTS))
    spoilt = library.put(np.where(KEEP, X, np.float32("nan")))
    for result, expected in (
        (dynreduce.sum(spoilt, 1, where=keep), X.sum(1, where=KEEP)),
        (dynreduce.mean(x, 1, weights=weights), np.average(X, 1, WEIGHTS)),
        (dynreduce.dot(x, weights, -1, keepdims=True), X @ WEIGHTS[:, None]),
        (dynreduce.dot(weights, x, 1), X @ WEIGHTS),
        (
            dynreduce.reduce(x, SQUARED_ERROR, 1, inputs={"y": weights}),
            ((X - WEIGHTS) ** 2).mean(1),
        ),
    ):
        assert library.place_of(result) == library.place_of(x)
        assert_allclose(library.get(result), expected, rtol=1e-6, strict=True)


def test_an_output_without_elements():
    rows = np.array([[True], [False]])
    (top, index), count, mean = dynreduce.reduce(
        X[:2], ("max", "count", "mean"), 1, where=rows, indices=True
    )
    assert_array_equal(top, [X[0].max(), -np.inf])
    assert_array_equal(index, [X[0].argmax(), -1])
    assert_array_equal(count, [40, 0])
    assert_array_equal(np.isnan(mean), [False, True])


def test_a_nan_takes_its_weight_along_and_a_negative_weight_spoils_a_variance():
    x, weights = np.array([[1, np.nan, 4], [1, 2, 4]]), np.array([[2.0, 50, 1], [2, -1, 1]])
    mean, var = dynreduce.reduce(x, ("mean", "var"), 1, weights=weights, nan="omit", correction=1)
    assert_array_equal(mean, [2, 2])
    assert_allclose(var, [3, np.nan])


def test_types_follow_the_widest_array_and_integers_stay_exact():
    half, brain = np.ones(3, np.float16), np.ones(3, ml_dtypes.bfloat16)
    assert dynreduce.dot(half, brain).dtype == np.float32
    assert dynreduce.dot(np.array([2**31 + 1, 1]), np.array([2**31 - 1, 2])) == 2**62 + 1


def test_an_input_of_no_axes_is_a_scalar(library):
    above = dynreduce.Operation("count_nonzero", expression="x > t")
    limit = library.put(np.array([7], np.float32)).reshape(())
    counts = dynreduce.reduce(library.put(X), above, 1, inputs={"t": limit})
    assert_array_equal(library.get(counts), (X > 7).sum(1))


def test_a_definition_finds_the_inputs_beside_its_parameters():
    hinge = """
    struct Reduction {
      using State = Real;
      static State identity() { return 0; }
      static State add(State s, Value x, Inputs p) { return s + max(0, p.margin - x * p.y); }
      static State merge(State a, State b) { return a + b; }
      static Real finish(State s, Parameters p) { return s / p.margin; }
    };"""
    loss = dynreduce.Operation(definition=hinge, parameters={"margin": 2})
    result = dynreduce.reduce(X, loss, 1, inputs={"y": WEIGHTS}, where=KEEP)
    assert_array_equal(result, np.maximum(0, 2 - X * WEIGHTS).sum(1, where=KEEP) / 2)


def test_refusals_name_the_arrays_and_their_shapes(mutable_library):
    put = mutable_library.put
    x, weights = put(X), put(X)
    with pytest.raises(ValueError, match=r"x has shape \(6, 40\), and where has shape \(6,\)"):
        dynreduce.sum(x, where=put(np.ones(6, bool)))
    with pytest.raises(TypeError, match="where has elements of float32; it must be of bool"):
        dynreduce.sum(x, where=x)
    with pytest.raises(ValueError, match="max takes no weights"):
        dynreduce.max(x, weights=x)
    with pytest.raises(ValueError, match=r"output of shape \[40\].*weights of shape \[6, 40\]"):
        dynreduce.sum(x, 0, weights=weights, out=weights[0])
    assert_array_equal(mutable_library.get(weights), X)
    with pytest.raises(TypeError, match="inputs is a list; it must map names to arrays"):
        dynreduce.reduce(x, SQUARED_ERROR, inputs=[x])


def test_arrays_of_another_library_or_device_are_refused(device):
    import torch

    x = torch.from_numpy(X).to(device)
    with pytest.raises(
        TypeError, match=r"shape \(6, 40\), and y is a numpy.ndarray of shape \(40,\)"
    ):
        dynreduce.dot(x, WEIGHTS)
    with pytest.raises(TypeError, match=r"and weights is a torch.Tensor of shape \(6, 40\)"):
        dynreduce.sum(X, weights=x)
    other = "meta" if device == "cpu" else "cpu"
    with pytest.raises(ValueError, match=rf"is on {device}.*y, of shape \(40,\), is on {other}"):
        dynreduce.dot(x, x[0].to(other))
    with pytest.raises(ValueError, match="weights requires a gradient"):
        dynreduce.sum(x, weights=torch.nn.Parameter(x))


def test_under_torch_compile(device):
    import torch

    def pooled(x, keep, y, out):
        dynreduce.dot(x, y, 1, out=out)
        return dynreduce.sum(x, 1, where=keep), dynreduce.reduce(
            x, SQUARED_ERROR, 1, inputs={"y": y}
        )

    compiled = torch.compile(pooled, fullgraph=True, dynamic=True, backend="aot_eager")
    for rows in (6, 4):
        x, keep, y = (torch.from_numpy(each).to(device) for each in (X[:rows], KEEP, WEIGHTS))
        out = x.new_empty(rows)
        sums, errors = compiled(x, keep, y, out)
        torch.testing.assert_close(
            (sums, errors, out), ((x * keep).sum(1), ((x - y) ** 2).mean(1), x @ y)
        )
    with pytest.raises((ValueError, RuntimeError), match="out overlaps y"):
        compiled(x, keep, y, y[:4])


MASKED = np.ma.array(X, mask=(X > 20) | (np.arange(6) == 2)[:, None])


def assert_same_masked(result, expected):
    assert type(result) is np.ma.MaskedArray
    assert_array_equal(np.ma.getmaskarray(result), np.ma.getmaskarray(expected), strict=True)
    assert_allclose(result.filled(0), expected.filled(0), rtol=1e-6)


def test_a_masked_array_gives_a_masked_result():
    sums, counts = dynreduce.reduce(MASKED, ("sum", "count"), 1, keepdims=True)
    assert_same_masked(sums, MASKED.sum(1, keepdims=True))
    assert_array_equal(counts.filled(-1), MASKED.count(1, keepdims=True))
    assert dynreduce.sum(MASKED[2]) is np.ma.masked
    assert dynreduce.sum(MASKED[0]) == MASKED[0].sum()
    assert_same_masked(dynreduce.sum(np.ma.array(X), 1), np.ma.array(X).sum(1))
    pairs = np.ma.array([[1, 3], [1, 3]], np.float32, mask=[[0, 0], [0, 1]])
    assert_same_masked(dynreduce.var(pairs, 1, correction=1), pairs.var(1, ddof=1))


def test_all_the_masks_of_a_call_count():
    weights = np.ma.masked_greater(WEIGHTS, 30)
    out = np.ma.zeros(6, np.float32)
    assert dynreduce.sum(MASKED, 1, weights=weights, where=KEEP, out=out) is out
    assert_same_masked(out, (MASKED * weights)[:, KEEP].sum(1))


def test_no_array_is_copied():
    x = np.ma.masked_greater(counting(64, 1 << 14), 20)
    for call in (lambda: dynreduce.sum(x, 1), lambda: dynreduce.dot(x.data, x.data[0], 1)):
        call()
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < x.size // 16
