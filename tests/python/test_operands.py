"""where, weights, inputs and dot, in every library."""

from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from covering import FULL_RUN
from libraries import counting
from numpy.testing import assert_allclose, assert_array_equal

import dynreduce

X = counting(6, 40)
KEEP = np.arange(40) % 3 > 0
WEIGHTS = np.arange(1, 41, dtype=np.float32)
SQUARED_ERROR = dynreduce.Operation("mean", expression="(x - y) * (x - y)")


@pytest.mark.needs_compiler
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


@pytest.mark.parametrize(
    "dtype", [np.float16, np.int8, np.bool_, *([np.float32, np.uint8] if FULL_RUN else [])]
)
@pytest.mark.parametrize("number", [2, 0.5, np.float64(2)])
def test_a_python_number_is_weak(dtype, number):
    x = np.arange(3).astype(dtype)
    for result in (dynreduce.dot(x, number), dynreduce.dot(number, x)):
        assert_array_equal(result, (x * number).sum(), strict=True)


@pytest.mark.needs_compiler
def test_a_python_number_follows_all_the_arrays_but_the_mask():
    assert dynreduce.reduce(X, SQUARED_ERROR, inputs={"y": 0.5}, where=KEEP).dtype == np.float32
    assert dynreduce.dot(X.astype(ml_dtypes.bfloat16), 2).dtype == ml_dtypes.bfloat16
    assert dynreduce.dot(np.ma.array(X), 10**20).dtype == np.float32
    assert dynreduce.dot(np.ones(3, np.uint8), -1) == -3
    with pytest.raises(ValueError, match="the integers of y fit neither"):
        dynreduce.dot(X, 10**400)
    scaled = dynreduce.Operation(expression="x * y * k")
    assert dynreduce.reduce(X[0, :1] * 0 + 1, scaled, inputs={"y": np.ones(1), "k": 0.1}) == 0.1


@pytest.mark.needs_compiler
def test_an_input_of_no_axes_is_a_scalar(library):
    above = dynreduce.Operation("count_nonzero", expression="x > t")
    limit = library.put(np.array([7], np.float32)).reshape(())
    counts = dynreduce.reduce(library.put(X), above, 1, inputs={"t": limit})
    assert_array_equal(library.get(counts), (X > 7).sum(1))


@pytest.mark.needs_compiler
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
    with pytest.raises(ValueError, match=r"the input has the shape \[6, 40\], the mask \[6\]"):
        dynreduce.sum(x, where=put(np.ones(6, bool)))
    with pytest.raises(ValueError, match="the mask has elements of f32; it must be of bool"):
        dynreduce.sum(x, where=x)
    with pytest.raises(ValueError, match="max takes no weights"):
        dynreduce.max(x, weights=x)
    with pytest.raises(ValueError, match=r"output of shape \[40\].*weights of shape \[6, 40\]"):
        dynreduce.sum(x, 0, weights=weights, out=weights[0])
    assert_array_equal(mutable_library.get(weights), X)
    with pytest.raises(ValueError, match="reads 5 arrays; at most 4"):
        dynreduce.reduce(x, SQUARED_ERROR, inputs=dict.fromkeys("abcy", x))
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


@pytest.mark.needs_compiler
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


def test_a_graph_refuses_what_a_plain_call_does(device):
    import torch

    x = torch.from_numpy(X).to(device)
    negated = torch._neg_view(x)
    with pytest.raises(ValueError, match="5 arrays beside x"):
        dynreduce.reduce(negated, SQUARED_ERROR, inputs=dict.fromkeys("abcdy", x))
    with pytest.raises(ValueError, match=r"x has shape \(6, 40\), y has shape \(6,\)"):
        dynreduce.dot(x.to("meta"), x[:, 0].to("meta"))


@pytest.mark.needs_compiler
def test_a_repeated_call_skips_python_and_tells_its_operands_apart(device):
    import torch

    from dynreduce._torch import TORCH

    if not hasattr(TORCH, "repeats"):
        pytest.skip("PyTorch lacks DLPack's C functions")
    x, keep, y = (torch.from_numpy(each).to(device) for each in (X, KEEP, WEIGHTS))
    out = x.new_empty(6)

    def check(x, y):
        def shifted(k):
            return dynreduce.Operation(expression="x - y + copysign(1, k)", parameters={"k": k})

        difference = dynreduce.Operation(expression="x + a - b")
        for result, expected in (
            (dynreduce.dot(x, y, 1), x * y),
            (dynreduce.dot(x, y[:1], 1), x * y[:1]),
            (dynreduce.dot(x, y, 1, where=keep, out=out), x * y * keep),
            (dynreduce.sum(x, 1, where=keep), x * keep),
            (dynreduce.reduce(x, difference, 1, inputs={"a": y, "b": -y}), x + 2 * y),
            (dynreduce.reduce(x, shifted(0.0), 1, inputs={"y": y}), x - y + 1),
            (dynreduce.reduce(x, shifted(-0.0), 1, inputs={"y": y}), x - y - 1),
        ):
            assert torch.equal(result, expected.sum(1))
        # The same layouts and arguments, in two roles.
        spoilt = y * torch.nan
        assert not dynreduce.dot(x, spoilt, nan="omit").isnan()
        assert dynreduce.sum(x, weights=spoilt, nan="omit").isnan()

    check(x, y)
    with mock.patch.object(TORCH, "reduce", side_effect=AssertionError):
        check(x + 1, y + 2)


def test_a_repeated_call_keeps_every_check(device):
    import torch

    x, y = (torch.from_numpy(each).to(device, copy=True) for each in (X, WEIGHTS))
    out = x.new_empty(6)
    for into in (None, out):
        expected = dynreduce.dot(x, y, 1, out=into).clone()
        assert torch.equal(dynreduce.dot(x, torch._neg_view(y), 1, out=into), -expected)
        zeros = torch._efficientzerotensor(40, device=device)
        assert not dynreduce.dot(x, zeros, 1, out=into).any()
        freed = y.clone()
        freed.untyped_storage().resize_(8)
        for other, kind, cause in (
            (freed, ValueError, r"y, of shape \(40,\), reaches beyond its storage"),
            (y.to("meta"), ValueError, "on one device"),
            (WEIGHTS, TypeError, "of one library"),
        ):
            with pytest.raises(kind, match=cause):
                dynreduce.dot(x, other, 1, out=into)
    assert dynreduce.dot(x, torch.nn.Parameter(y), 1).requires_grad
    with pytest.raises(ValueError, match="y requires a gradient"):
        dynreduce.dot(x, torch.nn.Parameter(y), 1, out=out)
    with pytest.raises(ValueError, match="overlap"):
        dynreduce.dot(x, y, 1, out=y[:6])
    version = out._version
    dynreduce.dot(x, y, 1, out=out)
    assert out._version > version
